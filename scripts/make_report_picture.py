"""Write docs/report.png: the top of the page for a real capture of the language model, given a common flaw."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import irlens

ROOT = Path(__file__).resolve().parent.parent
WIDTH = 1100
SOUND = """return nn.Dense(2048, name="head")(x)"""
FLAWED = """logits = nn.Dense(2048, name="head")(x)
        jax.debug.callback(lambda seen: np.percentile(seen, range(100)), logits)
        return logits"""

with TemporaryDirectory() as temporary, sync_playwright() as playwright:
    folder = Path(temporary)
    program = (ROOT / "fixtures/programs/language_model.py").read_text()
    (folder / "train.py").write_text("import numpy as np\n" + program.replace(SOUND, FLAWED))
    capture = [sys.executable, "-m", "irlens", "capture", "--profile", "--", sys.executable, "train.py"]
    subprocess.run(capture, cwd=folder, check=True)
    file = irlens.load(folder / "irlens-dump").report(folder / "report.html")
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 800})
    page.goto(file.as_uri())
    last = page.locator(".flame").first.bounding_box()
    area = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 12}
    page.screenshot(path=ROOT / "docs/report.png", clip=area, full_page=True)
