"""The OpenAPI document, the page that shows it, the README and the example."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from cases import BLOCK_DROP, ROOT, TOOLS
from playwright.sync_api import sync_playwright
from tesseract_core.sdk.api_parse import get_config


def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(url, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    flags = [
        f"--url={url}",
        f"--checks={checks}",
        "--max-examples=25",
        "--seed=1",
        "--suppress-health-check=all",
    ]
    subprocess.run([TOOLS / "schemathesis", "run", f"{url}/openapi.json", *flags], cwd=tmp_path, check=True)


def test_the_docs_page_runs_its_example_without_the_internet(url):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"{url}/docs")
        page.click("#operations-tesseract-apply .opblock-summary-control")
        page.click("#operations-tesseract-apply button.execute")
        shown = json.loads(page.inner_text(".live-responses-table .highlight-code pre"))
    assert shown["pressure_drop"]["data"]["buffer"] == pytest.approx(BLOCK_DROP, rel=2e-6)
    assert all(address.startswith((url, "data:")) for address in requested)


def test_the_readmes_curl_works_as_pasted(url):
    command = re.search(r"^curl .*?[^\\]$", (ROOT / "README.md").read_text(), re.DOTALL | re.MULTILINE)[0]
    reply = subprocess.check_output(command.replace("http://localhost:8000", url), shell=True, cwd=ROOT)
    assert json.loads(reply)["pressure_drop"]["data"]["buffer"] == pytest.approx(BLOCK_DROP, rel=2e-6)


@pytest.mark.parametrize("page", ["README.md", "docs/study.md"])
def test_the_python_in_the_docs_runs_as_pasted(url, page):
    code = re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
    subprocess.run([sys.executable, "-c", code.replace("http://localhost:8000", url)], cwd=ROOT, check=True)


def test_tesseract_tools_accept_the_config():
    assert get_config(ROOT).name == "plenum"


def test_the_optimiser_lowers_the_drop_at_fixed_volume(url, tmp_path):
    command = [
        sys.executable,
        ROOT / "examples/least_drag.py",
        f"--url={url}",
        "--width=14",
        "--iterations=6",
    ]
    lines = subprocess.check_output([*command, f"--plot={tmp_path}/plot.png"], text=True).splitlines()
    first, last = ([float(word) for word in lines[index].split()] for index in (1, -2))
    assert last[1] < 0.95 * first[1]
    assert last[2] == pytest.approx(first[2], rel=1e-3)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
