import pytest
from harness import need


@pytest.fixture(scope="session")
def started():
    drivers = {}
    yield drivers
    for driver in drivers.values():
        driver.quit()


@pytest.fixture
def browser(request, started):
    """Chromium at a desktop's size, unless a test asks for another."""
    pytest.importorskip("selenium.webdriver")
    import browsers

    name = getattr(request, "param", "chromium")
    need(*browsers.PROGRAMS[name])
    if name not in started:
        started[name] = browsers.start(name)
    driver = started[name]
    browsers.resize(driver, 1400, 1000)
    driver.get("about:blank")
    yield driver
    assert name != "chromium" or driver.get_log("browser") == []
