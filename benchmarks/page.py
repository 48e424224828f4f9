"""The page in Chromium: from pen-up to painted matches, and scrolling a large collection.

python -m benchmarks.page [--images 100000] [--strokes 40] [--work FOLDER]
"""

import argparse
import io
import itertools
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.processes import Server, until
from benchmarks.synthetic import fill

QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
)

# Each sketch is a list of strokes, as SVG paths on a pad 100 units across.
SKETCHES = {
    "bicycle": [
        "M24 48c-10-1-18 7-17 16 1 10 9 16 18 15 9-1 15-8 14-17-1-8-7-14-16-14",
        "M76 47c-10 0-17 7-16 16 0 9 7 16 17 15 9-1 15-8 15-16-1-9-8-15-17-15",
        "M23 63l15-24 29-1-19 26-25-1",
        "M48 64L36 33",
        "M76 63L64 29l7-3q5 0 4 5",
        "M30 33q6-2 12 0",
    ],
    "umbrella": [
        "M12 50C14 10 86 10 88 50",
        "M12 50q10-9 19 0 10-9 19 0 10-9 19 0 10-9 19 0",
        "M50 50v32c0 10-14 10-14 0",
        "M50 20v-7",
        "M31 50q2-22 19-30 17 8 19 30",
    ],
    "cat": [
        "M24 42C20 32 20 21 23 13c8 2 15 7 19 13 6-2 12-2 17 0 5-6 11-11 19-12"
        " 2 9 2 19-2 28 6 9 7 21 0 30-11 14-41 14-52 0-7-9-6-21 0-30",
        "M38 46c-3 1-3 8 0 8s3-7 0-8",
        "M62 46c-3 1-3 8 0 8s3-7 0-8",
        "M46 59q4-2 8 0l-4 5-4-5",
        "M40 68c3 4 9 3 10-4 1 7 7 8 10 4",
        "M31 60Q19 56 7 57",
        "M31 66Q20 66 9 72",
        "M69 60q12-5 24-4",
        "M69 66q11 0 22 5",
    ],
}

TRACE = """(d) => {
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  path.setAttribute("d", d);
  const { left, top, width } = document.getElementById("pad").getBoundingClientRect();
  const steps = Math.ceil(path.getTotalLength() / 4) + 2;
  return Array.from({ length: steps + 1 }, (_, step) => {
    const { x, y } = path.getPointAtLength((path.getTotalLength() * step) / steps);
    return [left + (x * width) / 100, top + (y * width) / 100];
  });
}"""

# The clock starts at the event's own time stamp. It stops after the first frame in which the
# answer is in the grid and every thumbnail in the window has loaded.
TIME_NEXT_STROKE = """() => {
  const frame = () => new Promise(requestAnimationFrame);
  const loading = () => [...document.querySelectorAll("#grid img")].some(
    (image) => !image.complete && image.getBoundingClientRect().top < innerHeight);
  window.timing = new Promise((resolve) => addEventListener("pointerup", async (event) => {
    do await frame();
    while (document.getElementById("results").ariaBusy === "true" || loading());
    setTimeout(() => resolve(performance.now() - event.timeStamp));
  }, { once: true }));
}"""

SCROLL = """async ([frames, speed]) => {
  const times = [];
  let blank = 0, elements = 0, last = await new Promise(requestAnimationFrame);
  while (times.length < frames) {
    scrollBy(0, speed / 60);
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
    blank += Boolean(document.querySelector("#grid .waiting"));
    elements = Math.max(elements, document.getElementsByTagName("*").length);
  }
  return { times, blank, elements };
}"""

RUN_TO_THE_END = """async (total) => {
  const grid = document.getElementById("grid");
  const { gridTemplateColumns, gridAutoRows, rowGap } = getComputedStyle(grid);
  const rows = Math.ceil(total / gridTemplateColumns.split(" ").length);
  while (grid.offsetHeight < rows * (parseFloat(gridAutoRows) + parseFloat(rowGap))) {
    scrollTo(0, document.body.scrollHeight);
    await new Promise(requestAnimationFrame);
  }
}"""
FRAMES = 300
SPEED = 1500  # px/s; a brisk turn of the wheel


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def trace(page: Page, stroke: str) -> None:
    """Draws a stroke with the mouse, and leaves the button down."""
    first, *rest = page.evaluate(TRACE, stroke)
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point)


def settle(page: Page) -> None:
    page.locator("#results[aria-busy=false]").wait_for()


def time_strokes(page: Page, server: Server, count: int) -> None:
    painted, bare = [], []
    strokes = itertools.cycle(
        (number, stroke) for sketch in SKETCHES.values() for number, stroke in enumerate(sketch)
    )
    for number, stroke in itertools.islice(strokes, count + 1):
        if number == 0:
            page.keyboard.press("x")
            settle(page)
        trace(page, stroke)
        page.evaluate(TIME_NEXT_STROKE)
        page.mouse.up()
        painted.append(page.evaluate("window.timing"))
        assert page.locator("#results-error").is_hidden()
        sketch = _pad_as_png(page)
        started = time.perf_counter()
        server.search(sketch, k=48)
        bare.append(1000 * (time.perf_counter() - started))
    print(f"  pen-up to painted matches: {_spread(painted[1:])}")
    print(f"  bare POST /search:         {_spread(bare[1:])}")


def time_scrolling(page: Page, images: int) -> None:
    _report_scroll(page, "from the top", SPEED)
    started = time.perf_counter()
    page.evaluate(RUN_TO_THE_END, images)
    print(f"  reached image {images:,} in {time.perf_counter() - started:.0f} s")
    page.wait_for_timeout(500)
    _report_scroll(page, "back from the end", -SPEED)


def _report_scroll(page: Page, where: str, speed: int) -> None:
    run = page.evaluate(SCROLL, [FRAMES, speed])
    devtools = page.context.new_cdp_session(page)
    devtools.send("HeapProfiler.collectGarbage")
    heap = devtools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
    print(
        f"  scrolling {where}: frames {_spread(run['times'])}, worst {max(run['times']):.0f} ms; "
        f"{run['blank']} of {FRAMES} with unfetched cards; "
        f"at most {run['elements']} elements; heap {heap:.1f} MB"
    )


def _pad_as_png(page: Page) -> bytes:
    png = io.BytesIO()
    Image.open(io.BytesIO(page.locator("#pad").screenshot())).resize((448, 448)).save(png, "PNG")
    return png.getvalue()


def _spread(times: Sequence[float]) -> str:
    return f"median {np.median(times):.1f} ms, p95 {np.percentile(times, 95):.1f} ms"


def _open(browser: Browser, server: Server) -> Page:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(server.signin_link)
    settle(page)
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000, help="0 skips the large collection")
    parser.add_argument("--strokes", type=int, default=40, help="0 skips drawing")
    parser.add_argument("--work", type=Path, help="keeps the data folders for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, chromium() as browser:
        work = options.work or Path(temporary)
        with Server(work / "small", "demo") as demo:
            demo.wait_until_indexed()
            if options.strokes:
                print("The demo")
                with _open(browser, demo) as page:
                    time_strokes(page, demo, options.strokes)
        if not options.images:
            return
        large = work / f"large-{options.images}"
        if not large.exists():
            fill(large, demo.data, options.images)
        with Server(large) as server:
            until(lambda: server.http.get("/ready").is_success, seconds=600, step=0.2)
            print(f"{options.images:,} images")
            with _open(browser, server) as page:
                time_scrolling(page, options.images)
                if options.strokes:
                    time_strokes(page, server, options.strokes)


if __name__ == "__main__":
    main()
