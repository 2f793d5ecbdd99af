"""A command's output is read in its own encoding, and the model is told when that is not UTF-8."""

import pytest

import branchwork
from branchwork.testing import ScriptedModel, call
from tests.scripts import script, split, stage, steps, submit, subtask

JAPANESE = "名前,住所,金額\n山田太郎,東京都千代田区,1200\n佐藤花子,大阪府大阪市,3400\n"
FRENCH = "Prénom;Société;Ville\nHélène;Crédit Agricole;Orléans\nFrançois;Électricité de l'Ouest;Besançon\n"
UNREADABLE = "[some of the output is not UTF-8, and is shown as \ufffd]"


@pytest.fixture
def shell(workspace):
    def shell(command):
        model = ScriptedModel(
            script(plan=split(subtask("Look")), execute=steps(call("shell", command=command), submit()))
        )
        branchwork.run("Look", model=model, workspace=workspace, verify=False, checks=["true"])
        return [seen for seen in model.requests if stage(seen) == "execute"][1].last

    return shell


@pytest.mark.parametrize(("text", "codec"), [(JAPANESE, "cp932"), (FRENCH, "cp1252"), (JAPANESE, "utf-16")])
def test_text_in_another_encoding_is_read_and_named(shell, put, text, codec):
    put("a.csv", text.encode(codec))
    assert shell("cat a.csv") == f"{text}[the output is not UTF-8: it seems to be {codec}, and is shown as that]"


def test_lines_in_utf8_beside_them_stay_right(shell, put):
    put("a.csv", JAPANESE.encode("cp932"))
    assert shell("echo 結果; head a.csv").startswith(f"結果\n{JAPANESE}[the output is not UTF-8")


def test_a_halved_character_or_binary_data_is_not_taken_for_another_encoding(shell, put):
    put("a.csv", JAPANESE)
    assert shell("head -c 8 a.csv; echo; head -c 11 a.csv") == f"名前,\ufffd\n名前,住\ufffd\n{UNREADABLE}"
    assert shell(r"printf '\001\211PNG\377 and more'").endswith(f"PNG\ufffd and more\n{UNREADABLE}")


def test_utf8_that_is_too_long_to_keep_gets_no_note(shell, put):
    put("a.txt", "語" * 400_001)
    assert "UTF-8" not in shell("cat a.txt")
