"""Write docs/settings.md from the descriptions in nmt/config."""

from pathlib import Path

from nmt.config.reference import settings_page

if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs/settings.md").write_text(settings_page(), encoding="utf-8")
