"""The real encoder, which is downloaded on first use."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from huggingface_hub import hf_hub_download
from typer.testing import CliRunner

import fairpick as fp
from fairpick.cli import app
from fairpick.data.encoding import sentence_encoder

NAME = "Xenova/all-MiniLM-L6-v2"
ANIMALS = [
    f"The {animal} {does}." for animal in ("dog", "horse", "cow") for does in ("ran off", "is asleep", "ate", "drank")
]
MONEY = [
    f"My {thing} {does}." for thing in ("loan", "mortgage", "tax") for does in ("is due", "went up", "was paid", "fell")
]
TABLE = pl.DataFrame({"note": ANIMALS + MONEY, "topic": ["animal"] * 12 + ["money"] * 12})
NEW = pl.DataFrame({"note": ["Kittens purr loudly", "Interest rates rose"]})  # no word in common with the pool


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "encoder").mkdir()
    for name in ("tokenizer.json", "onnx/model.onnx"):
        shutil.copy(hf_hub_download(NAME, name), tmp_path / "encoder" / name.split("/")[-1])
    return tmp_path / "encoder"


def learner_with(encoder):
    settings = {"classes": ["animal", "money"], "fairness": None, "labels": TABLE["topic"]}
    return fp.ActiveLearner(TABLE.select("note"), text_encoder=encoder, **settings)


def test_vectors_have_length_one_and_like_texts_lie_close():
    encoder = sentence_encoder.SentenceEncoder.find(NAME)
    vectors = encoder.embed(["That is a happy person", "That is a very happy person", "tax " * 5000])
    assert vectors.shape == (3, 384)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert vectors[0] @ vectors[1] > 0.9 > 0.3 > vectors[0] @ vectors[2]


def test_each_text_is_encoded_once_and_a_blank_is_the_mean(monkeypatch):
    sentence_encoder._runner.cache_clear()
    counted, run = [], sentence_encoder._Runner._run
    monkeypatch.setattr(sentence_encoder._Runner, "_run", lambda self, ids: counted.append(len(ids)) or run(self, ids))
    learner = learner_with(NAME)
    assert sum(counted) == len(TABLE)
    assert not learner.pool.encoder.encode(pl.DataFrame({"note": [None, " "]})).numbers.any()


def test_a_model_file_finds_a_moved_folder_and_refuses_other_weights(folder, tmp_path):
    learner_with(folder).model().save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 500_000
    moved = folder.rename(tmp_path / "moved")
    sentence_encoder._runner.cache_clear()
    with pytest.raises(fp.FairpickError, match="has no tokenizer"):
        fp.load_model(tmp_path / "model.json").predict(NEW)
    assert fp.load_model(tmp_path / "model.json", text_encoder=moved).predict(NEW).tolist() == ["animal", "money"]
    sentence_encoder._runner.cache_clear()
    (moved / "model.onnx").write_bytes(b"other weights")
    with pytest.raises(fp.FairpickError, match="is not the one"):
        fp.load_model(tmp_path / "model.json", text_encoder=moved).predict(NEW)
    with pytest.raises(fp.FairpickError, match="cannot be loaded"):
        learner_with(moved)


def test_from_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("notes.csv")
    NEW.write_csv("new.csv")
    shown = ""
    for command in [
        "init p --data notes.csv --target topic --class animal --class money --fairness none --budget 5",
        "predict p new.csv --out out.csv",
        "simulate notes.csv --target topic --strategy random --budget 10 --trials 2 --jobs 1 --role note=text",
    ]:
        result = CliRunner().invoke(app, [*command.split(), "--text-encoder", NAME], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        shown += result.output
    assert f"text (encoded by {NAME})" in shown
    assert pl.read_csv("out.csv")["prediction"].to_list() == ["animal", "money"]
    assert NAME in (tmp_path / "fairpick-simulation" / "report.html").read_text(encoding="utf-8")


def test_an_encoder_without_text_or_a_wrong_path_is_refused(tmp_path):
    with pytest.raises(fp.FairpickError, match="no column is read as text"):
        fp.ActiveLearner(np.eye(3), classes=[0, 1], fairness=None, text_encoder=NAME)
    with pytest.raises(fp.FairpickError, match="is not a folder"):
        learner_with(tmp_path / "absent")


def pooled_by(folder, config):
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(config))
    return sentence_encoder.SentenceEncoder.find(folder)


def test_pooling_is_read_in_both_spellings_and_other_kinds_are_refused(folder):
    assert pooled_by(folder, {"pooling_mode": "cls"}).first_token
    assert pooled_by(folder, {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}).first_token
    assert not pooled_by(folder, {"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True}).first_token
    for config, named in [
        ({"pooling_mode": "max"}, "'max'"),
        ({"pooling_mode_lasttoken": True}, "'lasttoken'"),
        ({"pooling_mode": ["cls", "mean"]}, "'cls' and 'mean'"),
    ]:
        with pytest.raises(fp.FairpickError, match=f"by {named}, and only"):
            pooled_by(folder, config)
    (folder / "modules.json").write_text(
        json.dumps([{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}])
    )
    with pytest.raises(fp.FairpickError, match="'mean' and 'Dense'"):
        pooled_by(folder, {"pooling_mode": "mean"})


def test_a_failed_download_of_the_pooling_is_not_taken_for_the_mean(monkeypatch):
    def download(source, name, **options):
        if "Pooling" in name:
            raise ConnectionError
        return hf_hub_download(source, name, **options)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    with pytest.raises(fp.FairpickError, match="did not provide its 1_Pooling"):
        sentence_encoder.SentenceEncoder.find(NAME)
