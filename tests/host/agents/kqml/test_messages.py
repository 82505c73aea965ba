import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kqml import KQMLList, KQMLPerformative

from picosla.agents.kqml import MAX_BYTES, MAX_DEPTH, Message, MessageError, Quoted, Word, number, parse
from picosla.agents.kqml.syntax import Reader

words = st.text("abXY019<>=+-*/&^~_@$%:.!?", min_size=1, max_size=6).map(Word)
expressions = st.recursive(
    words | st.text("aZ9 \t\n\0\"\\#(),`'é€😀", max_size=8),
    lambda inner: st.lists(inner, max_size=4).map(tuple) | st.builds(Quoted, st.sampled_from("'`"), inner),
    max_leaves=10,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(expressions, st.integers(1, 5))
def test_printing_then_reading_in_pieces_changes_nothing(content, step):
    message = Message("tell", content=content)
    text, reader = str(message), Reader()
    *early, last = [reader.feed(text[at : at + step]) for at in range(0, len(text), step)]
    assert not any(early)
    assert Message.from_expression(last) == message
    assert str(parse(text)) == text


def test_the_whole_grammar():
    message = parse('(ASK-One :Content `(a ,b \'c #4"x) " "q\\"\\\\") :reply-with q1)')
    assert message.performative == "ask-one"
    assert message.content == Quoted("`", ("a", Quoted(",", "b"), Quoted("'", "c"), 'x) "', 'q"\\'))


@pytest.mark.parametrize(
    "text",
    [
        *["", "tell", "()", "(tell", "(tell :a)", "(tell a b)", "(tell :a 1 :A 2)", '("tell")', "(tell) x"],
        *["(tell :a ,b)", "(tell :a ')", '(tell :a #x"")', '(tell :a #99999999"a)', "(tell :sender (a))"],
        *["(tell :force maybe)", "(tell :a [1])", "(tell :a " + "'" * 10_000 + "b)", "(" * 100_000],
        pytest.param('(tell :a "' + "x" * MAX_BYTES + '")', id="large"),
    ],
    ids=lambda text: text[:30],
)
def test_malformed_text_is_refused(text):
    with pytest.raises(MessageError):
        parse(text)


def test_what_can_be_built_can_be_read_at_the_limit_of_nesting():
    content = Word("x")
    for _ in range(MAX_DEPTH - 1):
        content = (content,)
    assert parse(str(Message("tell", content=content))).content == content
    with pytest.raises(MessageError, match="nest"):
        Message("tell", content=(content,))


def test_mutated_text_is_read_or_refused_and_nothing_else():
    rng, read = random.Random(0), 0
    for _ in range(5000):
        text = list('(tell :sender a :content `(f ,x "s\\"" #2"ab 1.5) :reply-with q)')
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice(["", *"()\"'`,#\\: 9é\0"])
        try:
            message = parse("".join(text))
        except MessageError:
            continue
        read += 1
        assert parse(str(message)) == message
    assert 100 < read < 4900


def test_reply_with_rules():
    assert not parse("(tell)").expects_reply
    assert not parse("(tell :reply-with NIL)").expects_reply
    assert Message("tell").answers(parse("(ask-one :reply-with t)"))
    question = parse("(ask-one :sender a :receiver b :reply-with (q 1))")
    assert str(question.sorry()) == "(sorry :sender b :receiver a :in-reply-to (q 1))"
    assert question.sorry().answers(question)
    assert not parse("(tell :in-reply-to (q 2))").answers(question)


def test_numbers_come_back_exactly_and_only_finite_ones():
    content = parse(str(Message("tell", content=[0.1 + 0.2, -3, 1e-30]))).content
    assert [number(word) for word in content] == [0.1 + 0.2, -3, 1e-30]
    for other in (Word("nan"), Word("x"), "1", ()):
        with pytest.raises(MessageError):
            number(other)


def test_pykqml_reads_ours_and_we_read_its():
    ours = Message("ask-one", sender="a", content=(Word("best"), 2, 'say "hi" (twice)'))
    theirs = KQMLPerformative.from_string(str(ours))
    assert (theirs.head(), theirs.gets("sender")) == ("ask-one", "a")
    assert theirs.get("content")[2].string_value() == 'say "hi" (twice)'
    answer = KQMLPerformative("tell")
    answer.set("content", KQMLList(["level", "3"]))
    answer.sets("comment", 'a "b"')
    assert parse(answer.to_string()) == Message("tell", content=(Word("level"), 3), comment='a "b"')
