"""Ratings and placeholders. The examples are model-written and model-labelled."""

import re

import pytest

from ledger.core.protocols.rules import words
from ledger.core.protocols.rules.prose import UNSPACED
from ledger.core.protocols.rules.text import fold
from tests.core.protocols.rules.answers import faults


def each(text):
    return [item.strip() for item in re.split(r"[|\n]", text) if item.strip()]


RATINGS = each("""
95% | 0.95 | 0,9 | ~90 % | >= .8 | 1e-1 | 4/5 | 8 of 10 | p = 0.05 | 90th percentile | A+ | ★★★★☆ | 👍 👍 | 9️⃣ | Ⅸ
９５％ | ٩٠٪ | ९० प्रतिशत | ＨＩＧＨ confidence | 𝐯𝐞𝐫𝐲 𝐡𝐢𝐠𝐡 | very hi\u200bgh | h i g h | ... | N/A | not applicable
High. | **HIGH** | medium-high | CONFIDENCE_LEVEL_HIGH | VeryHigh | very high confidence | High (0.92) | True positive
nine out of ten | ninety-five per cent | four and a half stars | I am 99% sure. | I'm fairly certain about this finding
Confidence level: moderate to high | Almost certainly correct | High, because it is obvious. | Beyond any doubt
Sehr hoch | Ich bin mir ziemlich sicher | neun von zehn | TRÈS ÉLEVÉE | confiance élevée | Muy alta | nueve de diez
Confiança média | molto sicuro | zeer hoog | Bardzo wysoka pewność | Çok yüksek | Độ tin cậy cao | sangat yakin
ОЧЕНЬ ВЫСОКАЯ | девять из десяти | ΠΟΛΎ ΥΨΗΛΉ | ثقة عالية جدًا | बहुत उच्च | גבוהה מאוד
高 | 非常高 | 置信度：高 | 百分之九十五 | 我对这个发现非常有信心
確信度は非常に高いです。 | 高いと思います | 9割 | Confidence 高
매우 높음 | 신뢰도가 높습니다 | มั่นใจมาก | Kõrge | Usaldus: 0,9 | Reproduced
""")
REASONS = each("""
Traced it. | Read the code. | Direct observation | See line 6. | Ran it 3 times | High: the test fails. | It is null.
The string is empty. | 9 of 10 callers ignore it. | I am sure, since nothing else writes there. | No guard exists.
Im Code sichtbar. | Lu dans le code. | Se ve en el bucle. | Видно в коде. | Το διάβασα. | قرأت الكود | मैंने कोड पढ़ा
已复现 | 代码可见 | 见 till | コードを読んだ | 実行した | 코드를 읽었다 | อ่านโค้ดแล้ว | ኮዱን አንብቤያለሁ | ߒ ߞߊ߬ ߊ߬ ߞߊ߬ߙߊ߲߬
""")
PLACEHOLDERS = each("""
none | None. | NONE | (none) | ｎｏｎｅ | no\u200bne | n/a | N.A. | - | — | ... | ? | 0 | x | [] | null | nil
TBD | todo
unknown | nothing | Not applicable | None identified. | No known limitations | Nothing to report | None at this time.
Nothing in this case | Everything is established. | There are no other caveats | See above | None that I am aware of
None. The code is explicit. | N/A - plain from the source | Nothing, the loop is short | None (fully proven)
Keine | k. A. | Aucune | Sans objet | Ninguna | No aplica | Nenhum | n.v.t. | Brak | Нет | Не применимо | لا يوجد
なし | 特になし | 該当なし | 无 | 暂无 | 不适用 | 없음 | 해당 없음 | ไม่มี | कोई नहीं
""")
LIMITS = each("""
Exploitability | Impact | Not tested. | Whether it is known. | The time limit is not known. | Nothing was run.
None of the callers was read. | None-returning paths | Nothing.parse was not read | GC | This timer
Nicht getestet | Не проверено | 影响 | 未验证 | 実行していない | 영향 범위
""")


@pytest.mark.parametrize("text", [*RATINGS, 0, 0.9, 87])
def test_a_rating_is_not_prose(text):
    assert faults(confidence_basis=text) == [("confidence.not_prose", "confidence_basis")]


@pytest.mark.parametrize("text", REASONS)
def test_short_reasons_pass(text):
    assert faults(confidence_basis=text) == []


@pytest.mark.parametrize("text", [*PLACEHOLDERS, "", " ", "\u3000"])
def test_a_placeholder_is_no_limit(text):
    assert faults(not_established=["Whether it runs.", text]) == [("limits.empty", "not_established")]


@pytest.mark.parametrize("text", LIMITS)
def test_short_limits_pass(text):
    assert faults(not_established=[text]) == []


def test_how_many_unspaced_letters_count():
    assert [bool(faults(confidence_basis=text)) for text in ("复现", "已复现", "高 till", "见 high")] == [
        True,
        False,
        True,
        True,
    ]
    assert [bool(faults(not_established=[text])) for text in ("影", "影响")] == [True, False]


def test_only_the_start_is_examined():
    assert faults(confidence_basis="high".ljust(998) + "ls", not_established=["-" * 998 + "ls"]) == []
    assert len(faults(confidence_basis="high".ljust(999) + "ls", not_established=["-" * 999 + "ls"])) == 2


def test_each_list_holds_only_its_own_kind_of_script():
    assert not re.search(f"[{UNSPACED}]", fold(words.FILLER + words.RATINGS + words.PLACEHOLDERS))
    unspaced = words.UNSPACED_FILLER + words.UNSPACED_RATINGS + words.UNSPACED_PLACEHOLDERS
    assert not re.search(f"[^ {UNSPACED}]", fold(unspaced))


def test_the_fast_path_folds_ascii_as_the_tables_do():
    text = "".join(map(chr, range(128)))
    assert fold(text) + "e" == fold(text + "É")
