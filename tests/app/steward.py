"""Someone who uses the app in a browser. Words are given as "English|French"."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect

_PATIENCE = 300_000


class Steward:
    def __init__(self, page, app, language):
        self.page, self.app, self.language = page, app, language
        self.trouble = []
        page.on("console", lambda message: message.type == "error" and self.trouble.append(message.text))
        page.on("pageerror", lambda error: self.trouble.append(error))
        page.on("dialog", lambda dialog: (self.trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: self._is_own(sent.url) or self.trouble.append(sent.url))
        page.on("websocket", lambda opened: self._is_own(opened.url) or self.trouble.append(opened.url))

    def _is_own(self, url):
        return re.match(rf"(http|ws)://{self.app.host}/|data:", url)

    def words(self, both):
        english, _, french = both.partition("|")
        return french if french and self.language == "fr" else english

    def find(self, role, name):
        return self.page.get_by_role(role, name=re.compile(rf"^\s*{re.escape(self.words(name))}")).first

    def sees(self, words):
        expect(self.page.get_by_text(self.words(words)).first).to_be_visible()

    def waits(self):
        """Until the page is connected, and no part of it is still at work."""
        self.page.wait_for_function("window.did_handshake")
        expect(self.page.locator('[aria-busy="true"], .waiting')).to_have_count(0)

    @contextmanager
    def moving(self):
        with self.page.expect_navigation():
            yield
        self.page.wait_for_function("window.did_handshake")

    def follows(self, name, role="link"):
        with self.moving():
            self.find(role, name).click()

    def goes(self, step):
        with self.moving():
            self.page.locator(".steps").get_by_text(self.words(step), exact=True).click()

    def types(self, label, value):
        self.find("textbox", label).fill(str(value))
        self.find("textbox", label).blur()

    def chooses(self, label, *options):
        self.page.locator(".q-select", has=self.find("combobox", label)).click()
        for option in options:
            self.page.get_by_role("option", name=self.words(option), exact=True).click()
        self.page.keyboard.press("Escape")
        expect(self.page.get_by_role("listbox")).to_have_count(0)

    def saved(self, file, text):
        """Wait until the file holds this text."""
        for _ in range(600):
            if text in (self.app.folder / file).read_text(encoding="utf-8"):
                return
            self.page.wait_for_timeout(100)
        raise AssertionError(f"{file} never held {text}:\n{self.page.inner_text('#content')}")

    def uploads(self, file):
        with self.moving():
            self.page.locator("input[type=file]").first.set_input_files(file)

    def confirms_the_facts(self):
        self.goes("Public facts|Faits publics")
        self.waits()
        self.find("checkbox", "I could have|J'aurais pu").click()
        self.follows("Confirm|Confirmer", "button")

    def adds(self, purpose, name):
        if not (choice := self.page.locator(".purpose", has_text=self.words(purpose)).first).is_visible():
            self.page.get_by_text(self.words("For analysts|Pour les analystes")).click()
        choice.click()
        self.find("textbox", "Name|Nom").fill(name)
        with self.moving():
            self.page.keyboard.press("Enter")

    def tunes(self, name):
        self.goes("Tune|Réglages")
        with self.moving():
            self.page.locator(".tabs").get_by_text(name, exact=True).click()
        self.waits()

    def spends(self):
        self.find("checkbox", "I understand|Je comprends").click()
        self.follows("Spend and run|Dépenser et exécuter", "button")

    def downloads(self, name):
        with self.page.expect_download() as download:
            self.find("link", name).click()
        return download.value.path()


@contextmanager
def visiting(browser, app, language="en"):
    """On a small laptop's screen. No script may fail or run unasked, and nothing may be fetched elsewhere."""
    expect.set_options(timeout=_PATIENCE)
    with browser.new_context(viewport={"width": 1280, "height": 720}, locale=language) as context:
        context.set_default_timeout(_PATIENCE)
        steward = Steward(context.new_page(), app, language)
        steward.page.goto(app.address)
        steward.waits()
        yield steward
        assert steward.trouble == []
