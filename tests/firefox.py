"""Firefox as people have it, through geckodriver. Playwright drives only its own build."""

import contextlib
import shutil
import time

from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from browser import MILLISECONDS_TO_LOOK, NOTE_LEASES, PATIENCE, SHOWN, WHERE, WINDOW, Person


@contextlib.contextmanager
def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox")
    options.enable_bidi = True
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    # The panel of downloads would take the next click.
    options.set_preference("browser.download.alwaysOpenPanel", False)
    # Given its driver, Selenium does not go looking for one.
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as driver:
        driver.set_window_size(**WINDOW)
        yield driver


class FirefoxPerson(Person):
    """Has what `Person.answer` needs, and a few ways to get about the page."""

    def __init__(self, driver, address):
        self.driver = driver
        driver.script.pin(f"() => {NOTE_LEASES}")
        driver.get(address)

    def wait_until(self, condition, milliseconds=PATIENCE):
        return WebDriverWait(self.driver, milliseconds / 1000, 0.2).until(lambda _: condition())

    def find(self, by, value):
        return self.wait_until(lambda: self.driver.find_element(by, value))

    def sees(self, text, milliseconds=PATIENCE):
        self.wait_until(lambda: text in self.driver.execute_script("return document.body.innerText"), milliseconds)

    def choose(self, name):
        self.find("xpath", f"//*[self::a or self::button][text() = '{name}']").click()

    def reload(self):
        self.driver.refresh()

    def look(self):
        time.sleep(MILLISECONDS_TO_LOOK / 1000)

    def questions(self, after=()):
        earlier = " ".join(str(one["id"]) for one in after)
        shown = self.wait_until(lambda: self.driver.execute_script(f"return ({SHOWN})(arguments[0])", earlier))
        self.look()
        return shown

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(
            *(Keys.RETURN if key == "Enter" else key for key in keys)
        ).perform()

    def _stage(self):
        return self.driver.execute_script(f"return ({WHERE})()")

    def drag_on_screen(self, start, end):
        actions = webdriver.ActionChains(self.driver, duration=0)
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(*map(round, start)).pointer_down().move_to_location(*map(round, end)).pointer_up()
        actions.perform()

    def click(self, *points):
        for point in self.on_screen(*points):
            self.drag_on_screen(point, point)
