"""Headless browsers, for the tests and the benchmark of the page."""
import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service as ChromeService
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.remote.webdriver import WebDriver

GECKODRIVER = shutil.which("geckodriver") or str(Path(__file__).resolve().parents[1] / ".geckodriver/bin/geckodriver")
PROGRAMS = {"chromium": ["chromium", "chromedriver"], "firefox": ["firefox-esr", GECKODRIVER]}
CHROMIUM_FLAGS = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                  "disable-component-update", "disable-sync"]


def start(name: str) -> WebDriver:
    program, driver = (shutil.which(program) or program for program in PROGRAMS[name])
    if name == "firefox":
        settings = webdriver.FirefoxOptions()
        settings.binary_location = program
        settings.add_argument("-headless")  # type: ignore[no-untyped-call]
        return webdriver.Firefox(service=FirefoxService(driver, log_path=os.devnull), options=settings)
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in CHROMIUM_FLAGS + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")  # type: ignore[no-untyped-call]
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=ChromeService(driver), options=options)
