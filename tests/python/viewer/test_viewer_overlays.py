"""An overlay reaches the served viewer and the offline page."""

import pytest
from viewer_driver import SOFTMAX


@pytest.mark.parametrize("is_served", [True, False])
def test_a_table_colours_the_viewer(opscope, model, serve, visit, tmp_path, is_served):
    (tmp_path / "table.csv").write_text(f"name,energy\n{SOFTMAX},42\n")
    flags = "--data", tmp_path / "table.csv"
    if not is_served:
        opscope("export", model, "-o", tmp_path / "page.html", *flags)
    viewer = visit(serve(model, *flags).url if is_served else (tmp_path / "page.html").as_uri())
    assert viewer.page.locator("#legend b").text_content() == "energy"
    assert viewer.page.locator("#colour option:checked").text_content() == "Colour by overlay"
