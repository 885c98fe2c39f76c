"""`check` against onnxruntime, on seeded mutants of the standard operators' test cases."""

import json
import subprocess

import pytest
from mutants import mutants


def errors(opscope, mutant):
    done = subprocess.run([opscope, "check", "-", "--json"], input=mutant.model, capture_output=True, check=False)
    assert done.returncode in (0, 1), (mutant.change, done.stderr)
    found = [finding["message"] for finding in json.loads(done.stdout)["findings"] if finding["severity"] == "error"]
    # Some cases feed NaNs and infinities on purpose, which here have become weights.
    return [message for message in found if not message.startswith("the weight")]


@pytest.fixture(scope="module")
def verdicts(opscope):
    return [(mutant, errors(opscope, mutant)) for mutant in mutants(seed=2026, per_operator=20)]


def test_what_onnxruntime_runs_is_no_error(verdicts):
    assert sum(not mutant.refusal for mutant, _ in verdicts) > 500
    assert [(mutant.change, found) for mutant, found in verdicts if found and not mutant.refusal] == []


def test_nearly_all_that_onnxruntime_refuses_is_found(verdicts):
    refused = [(mutant, found) for mutant, found in verdicts if mutant.refusal]
    missed = [f"{mutant.change}: {mutant.refusal[-100:]}" for mutant, found in refused if not found]
    print(f"{len(refused) - len(missed)} of {len(refused)} refusals found, among {len(verdicts)} mutants")
    assert len(refused) > 800
    assert len(missed) <= 0.05 * len(refused), missed
