import io
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from branchwork.config.decoding import detect

PROSE = {
    "cp932": "先月の売上は前年より一割ほど増えました。東京の店では新しい商品がよく売れています。来週の会議で、今後"
    "の計画について話し合う予定です。",
    "euc_jp": "駅の近くに小さな図書館があります。週末になると、子どもたちが本を借りに来ます。私も時々そこで新聞を読"
    "みます。",
    "gbk": "上个月的销售额比去年同期增长了一成。北京门店的新产品卖得很好。我们将在下周的会议上讨论今后的计划。",
    "big5": "上個月的銷售額比去年同期成長了一成。台北門市的新產品賣得很好。我們將在下週的會議上討論今後的計畫。",
    "euc_kr": "지난달 매출은 작년보다 십 퍼센트 늘었습니다. 서울 매장에서는 새 제품이 잘 팔리고 있습니"
    "다. 다음 주 회의에서 앞으로의 계획을 논의할 예정입니다.",
    "cp1251": "Продажи за прошлый месяц выросли на десять процентов. В московском магазине хорошо продаются но"
    "вые товары. На следующей неделе мы обсудим дальнейшие планы.",
    "cp1252": "Les ventes du mois dernier ont augmenté de dix pour cent. À Paris, les nouveautés se vendent tr"
    "ès bien. Nous en parlerons à la réunion de la semaine prochaine, après le déjeuner.",
    "cp1250": "Sprzedaż w zeszłym miesiącu wzrosła o dziesięć procent. W Łodzi nowe produkty sprzedają się bar"
    "dzo dobrze. W przyszłym tygodniu omówimy dalsze plany na spotkaniu zarządu.",
}
FEW_WORDS = {
    "gbk": [
        "你好", "中", "姓名,年龄\n张三,25", "北京,100", "销售额：1200元", "# 注释\nx = 1", "使用Python处理CSV文件",
        "联通", "王伟,李娜,刘洋", "5个", "繁體中文測試", "價格,數量", "日期,金额\r\n2024-01-01,5", "张三,男,工程师",
    ],
    "cp932": [
        "こんにちは", "東京,100", "売上,金額\n大阪,20", "テスト", "山田太郎", "Pythonで処理する", "日本",
        "①株式会社",
    ],
    "cp1252": [
        "café", "é", "Größe", "Müller;Köln;12€", "It’s “fine”", "ação e coração", "¿Qué año?", "don’t", "wait…",
        "smörgåsbord på ön", "« été »", "a – b", "name,city\nJosé,São Paulo", "£100", "20°C ± 2", "créée",
        "name,price\nTea,€5\n", "Copyright © 2020 Acme",
    ],
    "cp949": ["이름,나이\n김철수,25"],
    "cp950": ["姓名,年齡\n張三,25"],
    "cp1251": ["имя,город\nИван,Москва"],
}  # fmt: skip


def decoded(data):
    file = io.BytesIO(data)
    encoding = detect(file)
    return encoding and file.read().decode(encoding.codec, "replace")


@pytest.mark.parametrize("codec", PROSE)
@pytest.mark.parametrize("paragraphs", [1, 2_000])
def test_legacy_prose_is_read(codec, paragraphs):
    text = (PROSE[codec] + "\r\n") * paragraphs
    assert decoded(text.encode(codec)) == text


@pytest.mark.parametrize("codec", FEW_WORDS)
def test_a_few_words_in_a_common_legacy_encoding_are_read(codec):
    assert [decoded(text.encode(codec)) for text in FEW_WORDS[codec]] == FEW_WORDS[codec]


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_is_read_with_or_without_a_mark(codec):
    assert decoded("name,città\r\n東京,😀\r\n".encode(codec)) == "name,città\r\n東京,😀\r\n"


@pytest.mark.parametrize(("codec", "row"), [("cp1250", "Łukasz Wałęsa,Gdańsk"), ("cp1252", "Green apples,£3.50")])
def test_rows_in_which_two_code_pages_share_their_bytes_are_read(codec, row):
    text = "".join(f"{number},{row}\n" for number in range(64))
    assert decoded(text.encode(codec)) == text


@pytest.mark.parametrize("text", ["\x1b[31mred\x1b[0m\n" * 9, "GIF89a is a format", "a\x01b\x01c\n" * 5])
def test_text_that_looks_like_binary_data_is_text(text):
    assert decoded(text.encode()) == text


def test_text_far_into_a_plain_file_decides_the_encoding():
    text = "plain line\n" * 30_000 + PROSE["cp932"]
    assert decoded(text.encode("cp932")).endswith(PROSE["cp932"])


def test_a_stray_zero_byte_does_not_make_text_binary_or_utf16():
    assert decoded(b"name,amount\nAnn\0,12.5\n") == "name,amount\nAnn\0,12.5\n"


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", bytes(100), random.Random(1).randbytes(5_000)])
def test_binary_data_has_no_encoding(data):
    assert decoded(data) is None


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="\ufeff")))
def test_valid_utf8_and_marked_files_are_always_read_exactly(text):
    for codec in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        assert decoded(text.encode(codec)) == text
