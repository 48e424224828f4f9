"""What a user does on the page, and what they see there."""

import base64
import os
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from benchmarks.page import SKETCHES, settle, trace

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}

SEND_FILES = """([type, files]) => {
  const transfer = new DataTransfer();
  for (const [name, content] of files) {
    transfer.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
  }
  document.body.dispatchEvent(new ClipboardEvent(type, { clipboardData: transfer, bubbles: true }));
}"""

# Axe's own wrapper sends back every passed check too, which takes longer than the audit.
AUDIT = "axe.run({ resultTypes: ['violations'] }).then((results) => results.violations)"

INK = """() => {
  const pad = document.getElementById("pad");
  const { data } = pad.getContext("2d").getImageData(0, 0, pad.width, pad.height);
  return data.filter((value, index) => index % 4 === 0 && Math.abs(value - data[0]) > 127).length;
}"""


class Visitor:
    def __init__(self, page):
        self.page = page
        self.names = page.locator("#grid .name")
        self.status = page.locator("#results-status")
        self.devtools = page.context.new_cdp_session(page)

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def press(self, name, within="body"):
        self[within].get_by_role("button", name=name, exact=True).click()

    def choose(self, name):
        self.page.get_by_role("radio", name=name).check()

    def fill(self, label, text):
        self.page.get_by_label(label, exact=True).filter(visible=True).fill(text)

    def pick(self, button, files):
        with self.page.expect_file_chooser() as chooser:
            self.press(button)
        chooser.value.set_files(files)

    def draw(self, sketch):
        """Takes the name of a sketch, or its strokes."""
        expect(self["#pad"]).to_be_visible()
        for stroke in SKETCHES[sketch] if isinstance(sketch, str) else sketch:
            trace(self.page, stroke)
            self.page.mouse.up()

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()

    def touch(self, points):
        """One finger, through these points of the window."""
        for number, (x, y) in enumerate(points):
            step = {"type": "touchMove" if number else "touchStart"}
            self.devtools.send(
                "Input.dispatchTouchEvent", step | {"touchPoints": [{"x": x, "y": y}]}
            )
        self.devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def drop(self, *paths):
        drag = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            event = {"type": step, "x": 600, "y": 400, "data": drag}
            self.devtools.send("Input.dispatchDragEvent", event)

    def paste(self, path):
        content = base64.b64encode(path.read_bytes()).decode()
        self.page.evaluate(SEND_FILES, ["paste", [[path.name, content]]])

    def open(self, name):
        self["#grid .open"].filter(has=self.page.get_by_text(name, exact=True)).click()

    def ink(self):
        """How many of the pad's pixels stand out from its corner's."""
        return self.page.evaluate(INK)

    def shown(self):
        settle(self.page)
        return self.names.all_inner_texts()

    def sees_first(self, name):
        expect(self.names.first).to_have_text(name)

    def audit(self, state):
        """With PAGE_SHOTS set to a folder, it also saves a screenshot there."""
        if folder := os.environ.get("PAGE_SHOTS"):
            self.page.screenshot(path=Path(folder, f"{state}.png"))
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(Axe().axe_script)
        violations = self.page.evaluate(AUDIT)
        serious = [each for each in violations if each["impact"] in ("serious", "critical")]
        assert not serious, (state, [(each["id"], each["nodes"][0]["html"]) for each in serious])
        width = self.page.evaluate("document.documentElement.scrollWidth")
        assert width <= self.page.viewport_size["width"], f"{state} scrolls sideways"
