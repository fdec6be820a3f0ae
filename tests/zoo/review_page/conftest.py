import httpx
import pytest

import kbzoo


@pytest.fixture(scope="package")
def served_page(example_run, tmp_path_factory):
    with kbzoo.ReviewPage(example_run, corpus=tmp_path_factory.mktemp("corpus"), port=0, top=2000) as page:
        yield page


@pytest.fixture
def page(served_page):
    """The page on the example, with nothing decided."""
    served_page.session.log.file.unlink(missing_ok=True)
    return served_page


@pytest.fixture
def client(page):
    with httpx.Client(base_url=f"{page.url}/api/", trust_env=False, timeout=60) as client:
        yield client
