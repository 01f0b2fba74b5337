"""Headless browsers, for the tests and the benchmark of the page."""
import atexit
import os
import shutil
import tempfile
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service as ChromeService
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.remote.webdriver import WebDriver

GECKODRIVER = shutil.which("geckodriver") or str(Path(__file__).resolve().parents[1] / ".geckodriver/bin/geckodriver")
PROGRAMS = {"chromium": ["chromium", "chromedriver"], "firefox": ["firefox-esr", GECKODRIVER]}
CHROMIUM_FLAGS = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                  "disable-component-update", "disable-sync"]


def narrow_profile() -> str:
    """Without its toolbars, Firefox's window can be as narrow as a phone."""
    folder = Path(tempfile.mkdtemp(prefix="libsample-firefox-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / "chrome").mkdir()
    (folder / "chrome/userChrome.css").write_text(":root { min-width: 0 !important } #navigator-toolbox { display: none !important }")
    return str(folder)


def start(name: str) -> WebDriver:
    program, driver = (shutil.which(program) or program for program in PROGRAMS[name])
    if name == "firefox":
        settings = webdriver.FirefoxOptions()
        settings.binary_location = program
        settings.add_argument("-headless")  # type: ignore[no-untyped-call]
        for argument in ("-profile", narrow_profile()):
            settings.add_argument(argument)  # type: ignore[no-untyped-call]
        settings.set_preference("toolkit.legacyUserProfileCustomizations.stylesheets", True)
        return webdriver.Firefox(service=FirefoxService(driver, log_path=os.devnull), options=settings)
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in CHROMIUM_FLAGS + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")  # type: ignore[no-untyped-call]
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=ChromeService(driver), options=options)


def resize(driver: WebDriver, width: int, height: int) -> None:
    """Chromium's window cannot be as narrow as a phone, so it emulates one."""
    if isinstance(driver, webdriver.Chrome):
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500})
    else:
        driver.set_window_size(width, height)
