"""English adjectives of countries and continents."""

from collections.abc import Iterator

# Where several places are given, the adjective goes to the first that the KB has.
_IRREGULAR = """
    Afghan: Afghanistan; American: United States of America, United States; Argentine: Argentina;
    Argentinian: Argentina; Austro-Hungarian: Austria-Hungary; Bahamian: Bahamas, The Bahamas;
    Barbadian: Barbados; Belgian: Belgium; Bosnian: Bosnia and Herzegovina; British: United Kingdom;
    Burmese: Myanmar, Burma; Canadian: Canada; Chinese: China, People's Republic of China; Cypriot: Cyprus;
    Czech: Czech Republic, Czechia; Czechoslovak: Czechoslovakia; Danish: Denmark; Dutch: Netherlands,
    Kingdom of the Netherlands; East German: East Germany; Emirati: United Arab Emirates; English: England,
    United Kingdom; Filipino: Philippines; Finnish: Finland; French: France; German: Germany;
    Ghanaian: Ghana; Greek: Greece; Honduran: Honduras; Icelandic: Iceland; Irish: Ireland, Republic of
    Ireland; Ivorian: Ivory Coast; Kazakh: Kazakhstan; Kyrgyz: Kyrgyzstan; Lao: Laos; Lebanese: Lebanon;
    Luxembourgish: Luxembourg; Malagasy: Madagascar; Mexican: Mexico; Monegasque: Monaco;
    Montenegrin: Montenegro; Moroccan: Morocco; Mozambican: Mozambique; Northern Irish: Northern Ireland,
    United Kingdom; Norwegian: Norway; Ottoman: Ottoman Empire; Panamanian: Panama; Peruvian: Peru;
    Philippine: Philippines; Polish: Poland; Portuguese: Portugal; Puerto Rican: Puerto Rico;
    Salvadoran: El Salvador; Saudi: Saudi Arabia; Scottish: Scotland, United Kingdom; Slovak: Slovakia;
    Slovene: Slovenia; Somali: Somalia; Soviet: Soviet Union; Spanish: Spain; Swedish: Sweden;
    Swiss: Switzerland; Tajik: Tajikistan; Thai: Thailand; Turkish: Turkey; Turkmen: Turkmenistan;
    Uzbek: Uzbekistan; Welsh: Wales, United Kingdom; West German: West Germany; Yugoslav: Yugoslavia
"""
# Places by the ending that their adjective takes. A minus drops the place's last letter first.
_REGULAR = {
    "n": """Africa, Albania, Algeria, Andorra, Angola, Armenia, Asia, Australia, Austria, Bavaria, Bolivia,
        Bulgaria, Cambodia, Colombia, Costa Rica, Croatia, Cuba, Eritrea, Estonia, Ethiopia, Gambia, Georgia,
        Guatemala, Guinea, India, Indonesia, Jamaica, Kenya, Korea, Latin America, Latvia, Liberia, Libya,
        Lithuania, Macedonia, Malaysia, Mauritania, Moldova, Mongolia, Namibia, Nicaragua, Nigeria,
        North America, North Korea, Prussia, Romania, Russia, Rwanda, Samoa, Serbia, Slovenia, South Africa,
        South America, South Korea, Sri Lanka, Syria, Tanzania, Tonga, Tunisia, Uganda, Venezuela, Zambia""",
    "an": "Belize, Chile, Europe, Fiji, Haiti, Malawi, Mali, Paraguay, Singapore, Tibet, Uruguay, Zimbabwe",
    "ian": "Belarus, Brazil, Cameroon, Chad, Ecuador, Egypt, Iran, Jordan",
    "-ian": "Hungary, Italy, Palestine, Ukraine",
    "ese": "Bhutan, Gabon, Japan, Nepal, Senegal, Sudan, Taiwan, Vietnam",
    "-ese": "Guyana, Malta",
    "i": "Azerbaijan, Bahrain, Bangladesh, Iraq, Israel, Kuwait, Oman, Pakistan, Qatar, Yemen",
}


def demonyms() -> Iterator[tuple[str, list[str]]]:
    """Each adjective with the names of its place."""
    for entry in " ".join(_IRREGULAR.split()).split("; "):
        adjective, places = entry.split(": ")
        yield adjective, places.split(", ")
    for ending, places in _REGULAR.items():
        for place in " ".join(places.split()).split(", "):
            yield (place[:-1] + ending[1:] if ending[0] == "-" else place + ending), [place]


ADJECTIVES = frozenset(adjective for adjective, _ in demonyms())
