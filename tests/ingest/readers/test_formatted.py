import docx
import pytest
from docx.oxml import OxmlElement
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

import kbzoo
from kbzoo.src.ingest.readers import formatted

KB = [("Nortex", "based in", "Brenmoor"), ("Velvia", "based in", "Farrow")]


def sentences_by_page(file):
    dataset = kbzoo.ingest(file, kb=KB, out=file.parent / "dataset")
    sentences = dataset.table("sentences")
    return list(
        zip(dataset.column("passages", "page").gather(sentences["passage"]), sentences["text"], strict=True)
    )


def test_a_pdf_gives_each_sentence_its_page(tmp_path, caplog):
    with PdfPages(tmp_path / "a.pdf") as pdf:
        for text in ("Nortex is based in Bren-\nmoor.", "", "Velvia left Farrow."):
            figure = Figure()
            figure.text(0.1, 0.5, text)
            pdf.savefig(figure)
    expected = [(1, "Nortex is based in Brenmoor."), (3, "Velvia left Farrow.")]
    assert sentences_by_page(tmp_path / "a.pdf") == expected
    assert "no text on 1 of its 3 pages" in caplog.text


def test_a_docx_gives_its_pages_tables_and_insertions_but_nothing_struck_out(tmp_path):
    document = docx.Document()
    paragraph = document.add_paragraph("Nortex is based in ")
    paragraph.add_run("Farrow ").font.strike = True
    inserted = OxmlElement("w:ins")
    inserted.append(paragraph.add_run("Brenmoor.").element)
    paragraph._p.append(inserted)
    document.add_page_break()
    document.add_table(1, 1).cell(0, 0).text = "Velvia left Farrow."
    document.save(tmp_path / "a.docx")
    expected = [(1, "Nortex is based in Brenmoor."), (2, "Velvia left Farrow.")]
    assert sentences_by_page(tmp_path / "a.docx") == expected


def test_a_docx_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(formatted, "MAX_UNPACKED_BYTES", 100)
    docx.Document().save(tmp_path / "a.docx")
    with pytest.raises(kbzoo.KbzooError, match="limit of 100 bytes"):
        sentences_by_page(tmp_path / "a.docx")


def test_html_gives_its_prose_and_its_title():
    html = """<title>Nortex</title><style>p {}</style><nav>Home</nav>
        <p>Nor<b>tex</b> &amp; Velvia
        are in <del>Rome</del> Farrow<p>Next<ul><li>one<li>two</ul><script>x()</script>"""
    document = formatted.from_html(html, "a")
    assert (document.title, document.text) == (
        "Nortex",
        "Nortex & Velvia are in Farrow\n\nNext\n\none\n\ntwo",
    )


def test_markdown_loses_front_matter_comments_and_struck_out_text():
    markdown = "---\nauthor: Rome\n---\n\n<!-- Oslo -->\n\n~~Paris is big.~~ Bern is small.\n"
    assert formatted.from_markdown(markdown, "a").text == "Bern is small."
