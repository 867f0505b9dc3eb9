import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.io.bank import bank_bytes, bank_fingerprint, bank_from_bytes, read_bank
from facegauge.io.mapping import Mapping
from facegauge.simulate.proficiency import PairTest, examiners
from facegauge.simulate.responses import draw_answers, triad_test
from facegauge.stats.irt.parameters import ItemParameters
from facegauge.stats.irt.scoring import estimate_abilities

BANK_V1 = Path(__file__).parents[1] / "fixtures/bank-v1.json"


def bank_of(**difficulties):
    return pl.DataFrame({"item": list(difficulties), "difficulty": list(difficulties.values())})


def by_person(result):
    return result.people.rows_by_key("person", named=True, unique=True)


def test_results_are_matched_by_id_not_position():
    answers = pl.DataFrame({"person": ["zoe", "amy"], "c": [1, 0], "a": [1, 0], "b": [1, 0]})
    found = by_person(fg.score(bank_of(b=0.0, a=-1.0, c=1.0), answers, method="eap"))
    assert found["zoe"]["ability"] == pytest.approx(0.959, abs=0.001)
    assert found["amy"]["ability"] == pytest.approx(-0.959, abs=0.001)


def test_an_empty_person_is_not_scored_and_harms_nobody():
    answers = pl.DataFrame({"person": ["p1", "p2"], "a": [1, None], "b": [0, None]})
    found = by_person(fg.score(bank_of(a=0.0, b=0.0), answers, method="eap", pass_mark=0))
    assert (found["p1"]["ability"], found["p1"]["se"]) == pytest.approx((0, 0.835), abs=0.001)
    assert {found["p2"][name] for name in ("ability", "se", "percentile", "verdict")} == {None}
    assert "no item" in found["p2"]["note"]


def test_a_single_candidate_on_a_single_item(tmp_path):
    answers = pl.DataFrame({"person": ["p"], "item": ["a"], "correct": [1]})
    result = fg.score(bank_of(a=0.0), answers, method="eap")
    assert result.people["ability", "se"].row(0) == pytest.approx((0.413, 0.911), abs=0.001)
    assert "0.41" in (result.save(tmp_path) / "report.html").read_text()


@pytest.mark.parametrize("method", ["wle", "eap", "map", "ml"])
@pytest.mark.parametrize("guessing", [0.0, 1 / 3])
def test_every_total_is_finite_and_more_right_never_scores_lower(method, guessing):
    staircase = (np.arange(36) < np.arange(37)[:, None]).astype(np.int8)
    found = estimate_abilities(
        ItemParameters.rasch(np.linspace(-2, 1, 36), guessing), staircase, method
    )
    assert np.isfinite([found.ability, found.lower, found.upper]).all()
    # Near a floor ML runs off to infinity, and the WLE that stands in is on another footing.
    comparable = ~found.unbounded | (guessing == 0)
    assert (np.diff(found.ability[comparable]) > 0).all()


def test_someone_at_chance_fails_despite_a_huge_standard_error():
    bank = bank_of(**{f"i{k}": 0.0 for k in range(36)}).with_columns(guessing=1 / 3)
    answers = pl.DataFrame({"person": "p", "item": bank["item"], "correct": [1, 0, 0] * 12})
    row = fg.score(bank, answers, pass_mark=0.0).people.row(0, named=True)
    assert row["ability"] + 1.96 * row["se"] > row["upper"]
    assert row["verdict"] == "fail"


@pytest.mark.parametrize("truth", [-1.5, -0.75, 0.0, 0.75, 1.5])
def test_wle_is_unbiased_and_its_interval_covers(truth):
    parameters = triad_test(n_items=36).bank.parameters
    found = estimate_abilities(
        parameters, draw_answers(parameters, np.full(20_000, truth), np.random.default_rng(1))
    )
    assert abs(found.ability.mean() - truth) < 0.08
    assert 0.93 <= np.mean((found.lower < truth) & (truth < found.upper)) <= 0.98


def test_verdicts_follow_the_interval_and_are_rarely_wrong():
    test = triad_test(4000, 72)
    people = fg.score(test.bank, test.responses, pass_mark=-0.3).people
    verdict = people["verdict"].to_numpy()
    assert ((verdict == "pass") == (people["lasting_lower"] > -0.3).to_numpy()).all()
    assert ((verdict == "fail") == (people["lasting_upper"] < -0.3).to_numpy()).all()
    wrong = np.where(test.ability > -0.3, verdict == "fail", verdict == "pass")
    assert wrong.mean() < 0.01
    shrunk = fg.score(test.bank, test.responses, "eap", pass_mark=-0.3).people
    assert shrunk["verdict"].equals(people["verdict"])


def test_percentiles_are_ranks_in_the_calibration_group_on_any_form():
    test = triad_test(3000)
    fit = fg.calibrate(test.responses)
    ranks = (fit.people["ability"].rank() - 0.5) / 30
    assert (fit.people["percentile"] - ranks).abs().max() < 1.5
    short = fg.score(fit, test.responses.take_items(np.arange(36))).people["percentile"]
    assert (short < 10).mean() == pytest.approx(0.1, abs=0.04)


def test_a_sheet_shows_one_person_only(tmp_path):
    names = ["../up", "A/b", "a/B", "<b>x</b>"]
    answers = pl.DataFrame({"person": names, "a": [1, 0, 1, None], "b": [0, 0, 1, None]})
    fg.score(bank_of(a=0.0, b=1.0), answers, pass_mark=0, sheets=True).save(tmp_path / "out")
    pages = [path.read_text() for path in (tmp_path / "out/sheets").iterdir()]
    assert len(pages) == 4
    for shown in ("../up", "A/b", "a/B", "&lt;b&gt;x"):
        assert sum(shown in page for page in pages) == 1


def test_an_item_outside_the_bank_is_refused(run, tmp_path):
    (tmp_path / "bank.csv").write_text("item,difficulty\n70,0\n8,0\n")
    (tmp_path / "answers.csv").write_text("person,item,correct\np,7,1\np,8,1\n")
    out = tmp_path / "out"
    said = run("score", tmp_path / "bank.csv", tmp_path / "answers.csv", "--out", out, exit_code=2)
    assert "answers.csv, item '7': not in the bank" in said
    assert not out.exists()


def test_a_column_that_nobody_answered_does_not_stop_its_own_bank():
    answers = triad_test(60, 12).responses.answers.astype(float)
    answers[:, 3] = np.nan
    fit = fg.calibrate(answers)
    assert fg.score(fit, answers).people["ability"].to_list() == fit.people["ability"].to_list()


def test_part_of_an_array_is_not_matched_by_position():
    answers = triad_test(60, 12).responses.answers
    with pytest.raises(fg.InputError, match="6 columns have no names"):
        fg.score(fg.calibrate(answers), answers[:, 6:])


def test_difficulties_that_look_like_shares_right_are_questioned():
    answers = triad_test(5, 12).responses
    shares = pl.DataFrame({"item": answers.items, "difficulty": np.linspace(0.3, 0.95, 12)})
    assert "shares of right answers" in fg.score(shares, answers).findings.cautions[0]


def test_a_percentage_is_not_a_pass_mark():
    with pytest.raises(fg.InputError, match="not a percentage"):
        fg.score(bank_of(a=0.0), pl.DataFrame({"person": ["p"], "a": [1]}), pass_mark=70)


def test_a_slope_column_under_another_name_is_not_ignored():
    with pytest.raises(fg.InputError, match="discrimination"):
        read_bank(bank_of(x=0.0).with_columns(a1=1.7))


def test_a_version_1_bank_opens_whole():
    stored, bank = json.loads(BANK_V1.read_text()), read_bank(BANK_V1)
    assert bank.table().to_dicts() == stored["items"]
    assert (bank.scale, bank.ability_sd) == (stored["scale"], stored["population"]["sd"])
    assert bank.norms.tolist() == stored["population"]["norms"]


def test_a_version_1_bank_gives_the_abilities_that_it_always_did():
    items = read_bank(BANK_V1).items
    answers = pl.DataFrame({"person": "a", "item": items, "correct": np.arange(len(items)) % 3 > 0})
    assert fg.score(BANK_V1, answers).people["ability"][0] == pytest.approx(-0.6407740062, abs=1e-9)


def test_a_version_2_bank_opens_whole():
    path = BANK_V1.with_name("bank-v2.json")
    assert json.loads(bank_bytes(read_bank(path)))["items"] == json.loads(path.read_text())["items"]
    assert (read_bank(path).choices, read_bank(path).misfit) == (4, ())


def test_a_version_2_rating_bank_opens_whole_and_gives_the_scores_that_it_gave():
    path = BANK_V1.with_name("bank-v2-ratings.json")
    stored, written = json.loads(path.read_text()), json.loads(bank_bytes(read_bank(path)))
    items = [item | {"link_errors": []} for item in stored["items"]]
    added = {"pilot": {}, "rule_pairs": None, "unevenness": None}
    assert written == stored | added | {"version": 3, "items": items}
    ratings = [1, 5, 2, 4, 3, 4, 2, 5, 1, 2, 4, 4]
    answers = pl.DataFrame({"person": "a", "item": read_bank(path).items, "rating": ratings})
    found = fg.score(path, answers).people["ability", "se", "lower", "upper", "auc"].row(0)
    assert found == pytest.approx((-1.641083, 0.609530, -2.801916, -0.459312, 0.606774), abs=1e-6)


def test_a_version_3_bank_opens_whole():
    path = BANK_V1.with_name("bank-v3.json")
    bank = read_bank(path)
    assert json.loads(bank_bytes(bank)) == json.loads(path.read_text("utf-8"))
    assert bank.pilot["conclusions"] == bank.categories.scale.words
    assert bank.criteria == {"pass_auc": 0.7, "most_false_matches": 2}


def test_a_version_2_mapping_opens_whole():
    sample = BANK_V1.with_name("mapping-v2.json")
    assert json.loads(Mapping.read(sample).as_bytes()) == json.loads(sample.read_text())
    assert Mapping.read(sample).names("test_settings") == ["test_settings"]


@pytest.mark.parametrize("kind", ["published", "triads", "ratings"])
def test_a_bank_keeps_its_fingerprint_when_it_is_saved_and_read(kind):
    rng = np.random.default_rng(0)
    if kind == "published":
        bank = read_bank(bank_of(a=0.0, b=1.0))
    elif kind == "triads":
        bank = fg.calibrate(triad_test(60, 20).responses).bank
    else:
        table = PairTest.drawn(20, rng).table(examiners(40, rng), rng)
        bank = fg.calibrate(table.with_columns(scale_points=5)).bank
    assert bank_fingerprint(bank_from_bytes(bank_bytes(bank))) == bank_fingerprint(bank)
    assert bank_fingerprint(fg.forms(bank, 1, 2, pass_mark=0).bank) == bank_fingerprint(bank)
    assert bank_fingerprint(replace(bank, ability_mean=0.1)) != bank_fingerprint(bank)


def test_a_newer_bank_is_refused(tmp_path):
    newer = tmp_path / "bank.json"
    newer.write_text(json.dumps(json.loads(BANK_V1.read_text()) | {"version": 4}))
    with pytest.raises(fg.InputError, match="newer"):
        read_bank(newer)


def test_face_memory_abilities_match_mirt(real_data):
    answers = real_data / "responses/face-memory.csv"
    fit = fg.calibrate(answers, model="rasch")
    expected = pl.read_csv(real_data / "reference/face-memory-rasch-people.csv")
    for method in ("eap", "wle"):
        both = fg.score(fit, answers, method=method).people.join(expected, on="person")
        assert both.height == 1768
        assert (both["ability"] - both[method]).abs().max() < 0.005
