import yaml

from tests.deploy.tools import ALERTS, ROOT, output

CASES = ROOT / "tests" / "deploy" / "alerts_test.yml"


def test_promtool_passes_the_rules():
    assert "SUCCESS" in output("promtool", "check", "rules", ALERTS)
    assert "SUCCESS" in output("promtool", "test", "rules", CASES)


def test_every_alert_has_a_case_and_a_remedy():
    names = [
        rule["alert"] for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]
    ]
    for page in (CASES, ROOT / "docs" / "operations.md"):
        assert [name for name in names if name not in page.read_text()] == []
