import pytest


@pytest.fixture
def show(page):
    """Opens a report, which may ask for no other file, and must fit a phone, a tablet and a desktop."""

    def opened(file):
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        assert requests == [file.as_uri()] and page.locator("script, img").count() == 0
        for width in 360, 768, 1280:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(
                f"[...document.querySelectorAll('.cards td')].every(c => c.getBoundingClientRect().right <= {width})"
            )
        return page

    return opened
