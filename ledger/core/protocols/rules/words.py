# ruff: noqa: RUF001
"""The word lists, which `schemas/` publishes. They are folded before use, so case and accents do not matter.

A text is refused only if it holds nothing but listed words, so a common word here costs an honest sentence nothing.
"""

from typing import Any

# Words that say nothing alone, and placeholders for a missing value.
FILLER = """
an the this that these it its is are was were be been am im ve we my our me of in on at to for by as so and or but
with about there here has have had do does not no none nothing na unknown tbd tba todo because since
applicable available provided specified given xx xxx lorem ipsum yes ok okay true
false all any very really finding findings
der die das ein eine ist sind es ich bin mir zu von und sehr nicht kein keine keiner keins nichts ja nein unbekannt
le la les un une est je suis de du des sur et tres ne pas non oui rien aucun aucune neant inconnu
el los las una es estoy soy del en por muy si nada ninguno ninguna ningun desconocido
os um uma estou da em com muito nao sim nenhum nenhuma desconhecido
il lo di su sono molto niente nulla nessuno nessuna sconosciuto
het een ik ben van op zeer erg heel niet geen niets onbekend
jest jestem na bardzo nie tak brak nic velmi neni zadne
ar er jag jeg av af mycket meget veldig inte ikke ej ingen inga inget intet ei mitaan erittain nincs nagyon
bir cok yok hicbiri sangat tidak ada rat khong co foarte nimic niciuna
не нет да на из это очень ничего неизвестно дуже ні немає нічого
δεν πολύ κανένα καμία τίποτα لا جدا من شيء يوجد خیلی بسیار هیچ אין מאוד לא है हैं में से बहुत नहीं कोई कुछ
"""

RATINGS = """
confidence confident confidently conf certainty certain certainly uncertain uncertainty sure surely unsure level
score scored rating rated rate grade rank degree scale probability probable probably likelihood likely unlikely
chance odds basis estimate estimated value overall assessment assessed say would feel think believe
high higher highest highly hi medium med mid middle moderate moderately low lower lowest lo strong strongly weak
average good great excellent fair fairly poor solid firm reasonable reasonably maximum max maximal minimum min
minimal full fully total totally complete completely absolute absolutely extreme extremely quite pretty rather
somewhat slightly relatively mostly almost nearly near virtually super ultra definite definitely obvious obviously
convinced trust honestly indeed just only enough decent slight some bit little lot much yet still even
clear clearly evident possible possibly plausible maybe perhaps doubt doubtless doubtful undoubtedly without beyond
positive guaranteed confirmed tentative tentatively correct right accurate real valid reliable substantial
significant considerable critical ish approximately approx around roughly circa ca over above under below least
most more less than between out up plus minus percent percentage per cent pct point points dot star stars
zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand half third thirds quarter
quarters tenths th nd rd st percentile tier top ii iii iv vi vii viii ix aa aaa
hoch hohe hoher hohes mittel mittlere niedrig niedrige gering geringe sicher sicherheit konfidenz vertrauen
zuversicht gewissheit wahrscheinlich wahrscheinlichkeit ziemlich absolut prozent
eins zwei drei vier funf sechs sieben acht neun zehn achtzig neunzig hundert
haut haute eleve elevee moyen moyenne faible fort forte confiance confiant certitude certaine niveau probabilite
assez pour pourcent deux trois quatre cinq sept huit neuf dix vingt vingts
alto alta medio media bajo baja baixo baixa basso bassa elevado elevada elevato elevata moderado moderada
confianza confianca confidenza fiducia certeza certezza seguro segura sicuro sicura certo nivel livello bastante
totalmente probabilidad probabilidade probabilita provavel probabile ciento cento cien cem
uno dos cuatro cinco seis siete ocho nueve diez noventa dois quatro sete oito nove dez
due tre quattro cinque sei sette otto dieci novanta
hoog hoge gemiddeld laag lage zeker zekerheid vertrouwen waarschijnlijk procent negen tien
wysoka wysoki wysokie srednia sredni niska niski pewnosc pewnosci pewny poziom vysoka stredni nizka jistota
hog høj høy medel middels lag lav saker sikker sakerhet sikkerhed sikkerhet konfidens korkea matala varmuus
magas kozepes alacsony bizonyossag ridicata mare scazuta incredere yuksek orta dusuk guven eminim kesin yuzde
tinggi sedang rendah yakin keyakinan kepercayaan tingkat persen cao thap trung binh đo tin cay chac chan
высокая высокий высокое высоко средняя средний низкая низкий уверенность уверенности уверен уверена уровень
степень вероятность вероятно достоверность абсолютно полностью точно процентов восемь девять десять десяти сто
висока високий середня низька впевненість впевнений υψηλή μέτρια χαμηλή βεβαιότητα εμπιστοσύνη
عالية عالي مرتفعة متوسطة متوسط منخفضة ثقة الثقة متأكد مستوى بالا زیاد اطمینان גבוה גבוהה בינוני נמוך ביטחון ודאות
उच्च मध्यम निम्न कम अधिक विश्वास आत्मविश्वास निश्चित प्रतिशत
"""

PLACEHOLDERS = """
limit limits limitation limitations caveat caveats gap gaps uncertainty uncertainties unknowns assumption
assumptions doubt doubts concern concerns issue issues question questions item items entry comment comments note
notes noted known identified found established unestablished establish remain remains remaining left open
outstanding further other others else more additional significant notable particular specific relevant material
major report reported add say mention list declare apply applies needed required determined everything fully
whatsoever see above below same ditto etc moment now currently far know aware can think zero nope nah unsure
pending later unspecified nil null nan undefined placeholder string text empty blank
bekannt bekannten einschrankungen zutreffend entfallt angabe angaben vorhanden
sans objet ras signaler limite limites connue aplica aplicable hay limitacion limitaciones conocida
aplicavel ha limitacao limitacoes applicabile limitazione limitazioni nvt toepassing beperkingen
dotyczy ograniczen ограничений применимо отсутствует отсутствуют данных обмежень ينطبق लागू
"""

# In scripts without spaces between words, these are struck out wherever they occur, the longest first.
UNSPACED_FILLER = """
です ます でした である だ は が の を に で と も この 非常 とても かなり 極めて なし 無し ない
ありません あります ある あり 不明 未定
的 是 了 我 有 很 极 極 较 較 为 為 对 對 此 无 無 没有 沒有 不 未知 待定 这个 這個 该 发现 發現
입니다 합니다 습니다 이 가 은 는 음 함 임 매우 아주
없음 없다 없습니다 있음 있습니다 มาก ไม่มี ไม่ มี ความ
"""

UNSPACED_RATINGS = """
確信 自信 信頼 確度 確実 確率 可能性 度 性 高い 低い 高め 程度 ほぼ やや 絶対 間違い レベル スコア パーセント 割 点
满分 満点 段階 評価 思います 思う 考えます います いる して 持って 我认为 认为
置信 信心 可信 把握 确信 确定 確定 肯定 概率 可能 相当 相當 比较 比較 十分 完全 绝对 水平 等级 评分
百分之 分 成 星 约 約 等 偏
高 中 低 〇 零 一 二 三 四 五 六 七 八 九 十 百
신뢰도 신뢰 확신 확실 자신 수준 가능성 높음 높다 높은 높 낮음 낮다 낮은 낮 중간 보통 퍼센트 점 만점 상당히 도
มั่นใจ เชื่อมั่น แน่ใจ ระดับ สูง ปานกลาง ต่ำ ค่อนข้าง เปอร์เซ็นต์
"""

UNSPACED_PLACEHOLDERS = """
特に 特記 事項 該当 制限 制約 何も 同上 暂无 暫無 暂 适用 適用 限制 局限 任何 其他 已知 内容 空
해당 사항 특이 제한 한계 모름 ข้อจำกัด
"""


# Each opens a model's thinking, which lasts until the mark beside it.
THINKING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<scratchpad>": "</scratchpad>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
}

# More words that name no limit.
MORE_PLACEHOLDERS = """
anything else really truly today presently apparent evident obvious noteworthy meaningful important material worth
good fine great unresolved outstanding reservation reservations
unanswered disclose highlight
alles gut klar bisher derzeit weiteren weitere tout bien va actuellement todo claro ahora tudo bem tutto bene
все хорошо пока
"""

# Phrases that name no limit, although one of their words can be part of one.
IDIOMS = [
    "at present", "for the present", "for the time being", "to date", "as yet", "as of now", "right now", "offhand",
    "comes to mind", "come to mind", "springs to mind", "spring to mind", "stands out", "stand out",
    "to speak of", "worth mentioning", "worth noting", "of substance", "of consequence", "of interest",
    "to my knowledge", "to the best of my knowledge", "could find", "can find", "could see", "can tell",
    "could think of", "looks good", "looks fine", "seems fine", "in order", "no problem", "no problems",
    "left blank", "intentionally", "self evident", "self explanatory", "speaks for itself", "accounted for",
    "beyond doubt", "open ended", "loose ends", "to verify", "to check", "to confirm", "to prove",
    "pour le moment", "por el momento", "al momento", "im moment",
]  # fmt: skip

# "Everything was verified" names no limit, but "Nothing was verified" does.
CHECKED = """
verified checked confirmed tested proven proved demonstrated validated understood thoroughly completely covered clear
certain settled done
"""
NEGATIONS = "not no none nothing never cannot neither nor without t"

# After "None", an entry names a limit if it turns, or if it denies some act of checking.
TURNS = """
apart aside except excepting besides barring unless although though however but whether assuming assume assumes
assumed depends depending untested unverified unchecked unconfirmed unproven unread unmeasured unclear unsure uncertain
"""
TURN_PHRASES = [
    "other than", "save for", "save that", "beyond the fact", "beyond that", "remains open", "remain open",
    "only read", "reading only", "analysis only", "inspection only", "out of scope",
]  # fmt: skip
CHECKING = """
run ran execute executed test tested tests check checked verify verified confirm confirmed read examine examined
inspect inspected review reviewed reproduce reproduced trace traced measure measured know known tell see seen look
looked try tried prove proven proved establish established determine determined rule ruled observe observed sure
certain access shown build built compile compiled follow followed investigate investigated assess assessed running
testing reading checking
"""

# What a prompt or a schema says that a field should hold, which is not a value for it.
TEMPLATE = [
    "condition", "why it matters", "evidence", "confidence basis", "not established", "string", "text", "placeholder",
    "a short name for what you found", "a short name for what was found", "short name",
    "what follows from the condition",
    "one or more strings each something that you observed", "something that you observed", "what was observed",
    "your reasons as a sentence", "your reasons", "reasons as a sentence",
    "your reasons as a sentence a number a rating or a single word is rejected",
    "reasons as a sentence not a number or a rating",
    "one or more strings each something that this finding leaves open", "something that this finding leaves open",
    "what the finding leaves open", "what the finding leaves open no placeholders",
    "lorem ipsum dolor sit amet",
]  # fmt: skip


def published(version: int) -> dict[str, Any]:
    """Return the lists that one version of the rules brought."""
    names = {
        1: "FILLER RATINGS PLACEHOLDERS UNSPACED_FILLER UNSPACED_RATINGS UNSPACED_PLACEHOLDERS",
        2: "THINKING MORE_PLACEHOLDERS IDIOMS CHECKED NEGATIONS TURNS TURN_PHRASES CHECKING TEMPLATE",
    }
    lists = {name.removeprefix("MORE_"): globals()[name] for name in names[version].split()}
    return {name: value.split() if isinstance(value, str) else value for name, value in lists.items()}
