"""A performative with its parameters, and the rules for replying to one."""

from picosla.agents.kqml.syntax import MAX_BYTES, Expression, MessageError, Reader, Word, show, to_expression

_WORD_VALUED = frozenset({"sender", "receiver", "from", "to", "language", "ontology", "force", "name"})


class Message:
    """`(performative :name value ...)`. Names ignore case. In keywords, `reply_with` is `:reply-with`, `from_` `:from`.

    A parameter given as None is left out. A message may be the value of another's parameter.
    """

    def __init__(self, performative: str, /, **parameters: object) -> None:
        self.performative = Word(performative.lower())
        self.parameters: dict[str, Expression] = {}
        for keyword, value in parameters.items():
            if value is not None:
                self._put(_name(keyword), value.expression() if isinstance(value, Message) else value)

    def _put(self, name: str, value: object) -> None:
        expression = to_expression(value, depth=1)
        if name in _WORD_VALUED:
            if not isinstance(expression, str):
                raise MessageError(f":{name} must be a word")
            expression = Word(expression)
        if name == "force" and str(expression).lower() not in ("permanent", "tentative"):
            raise MessageError(f":force is permanent or tentative, not {str(expression)[:40]!r}")
        self.parameters[name] = expression

    @classmethod
    def from_expression(cls, expression: object) -> "Message":
        """The message that a list spells, such as the content of a `forward`."""
        if not isinstance(expression, tuple) or not expression or not isinstance(expression[0], Word):
            raise MessageError("a message is a list that starts with a performative, such as (tell ...)")
        if len(expression) % 2 == 0:
            raise MessageError("each parameter needs a name and a value")
        message = cls(expression[0])
        for keyword, value in zip(expression[1::2], expression[2::2], strict=True):
            if not isinstance(keyword, Word) or keyword[0] != ":" or len(keyword) < 2:
                raise MessageError(f"a parameter's name starts with a colon, unlike {show(keyword)[:40]!r}")
            if keyword[1:].lower() in message.parameters:
                raise MessageError(f"{keyword[:40]} is given twice")
            message._put(keyword[1:].lower(), value)
        return message

    def expression(self) -> tuple[Expression, ...]:
        pairs = (part for name, value in self.parameters.items() for part in (Word(f":{name}"), value))
        return (self.performative, *pairs)

    def get(self, name: str) -> "Expression | None":
        return self.parameters.get(_name(name))

    @property
    def content(self) -> "Expression | None":
        return self.get("content")

    @property
    def expects_reply(self) -> bool:
        """False if `:reply-with` is absent or the word `nil`."""
        label = self.get("reply-with")
        return label is not None and not _is_word(label, "nil")

    def answers(self, question: "Message") -> bool:
        """Whether `:in-reply-to` repeats the question's `:reply-with`. Any reply answers the word `t`."""
        label = question.get("reply-with")
        return question.expects_reply and (_is_word(label, "t") or self.get("in-reply-to") == label)

    def replace(self, **parameters: object) -> "Message":
        """A copy with these parameters changed, or removed by None."""
        copy = Message(self.performative, **parameters)
        changed = set(map(_name, parameters))
        copy.parameters = {k: v for k, v in self.parameters.items() if k not in changed} | copy.parameters
        return copy

    def reply(self, performative: str = "reply", /, **parameters: object) -> "Message":
        """A message back to the sender, labelled as the sender asked."""
        label = self.get("reply-with") if self.expects_reply else None
        envelope = Message(performative, sender=self.get("receiver"), receiver=self.get("sender"), in_reply_to=label)
        return envelope.replace(**parameters)

    def sorry(self, comment: str | None = None) -> "Message":
        """Understood, but there is nothing to offer."""
        return self.reply("sorry", comment=comment)

    def error(self, comment: str) -> "Message":
        """Not understood, or not allowed."""
        return self.reply("error", comment=comment)

    def __str__(self) -> str:
        text = show(self.expression())
        if len(text.encode(errors="replace")) >= MAX_BYTES:  # the transport adds a newline
            raise MessageError(f"a message may hold {MAX_BYTES:,} bytes at most")
        return text

    def __repr__(self) -> str:
        return f"<Message {show(self.expression())}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and vars(self) == vars(other)


def parse(text: str) -> Message:
    """Read exactly one message."""
    reader = Reader()
    expression = reader.feed(text)
    if expression is None:
        raise MessageError("the message ends before its closing parenthesis")
    if reader.rest.strip():
        raise MessageError(f"text follows the message: {reader.rest.strip()[:20]!r}")
    return Message.from_expression(expression)


def _name(keyword: str) -> str:
    return keyword.lower().rstrip("_").replace("_", "-")


def _is_word(expression: object, word: str) -> bool:
    return isinstance(expression, Word) and expression.lower() == word
