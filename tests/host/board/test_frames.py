from hypothesis import given, settings
from hypothesis import strategies as st

from picosla.board.frames import Frame, FrameReader

frames = st.lists(st.builds(Frame, st.integers(0, 255), st.binary(max_size=40)), max_size=8)
junk = st.lists(st.sampled_from([b"\xa5", b"\xa5\x5a", b"\0", b"\xa5\x5aB\x9d\x20\0\0\0"]) | st.binary(max_size=5))
seeded = settings(derandomize=True, max_examples=200, database=None)


def read_in_pieces(data, size):
    reader = FrameReader(1024)
    found = [frame for at in range(0, len(data), size) for frame in reader.feed(data[at : at + size])]
    return found + reader.feed(b"", last=True)


def test_a_frame_as_the_docs_lay_it_out():
    assert Frame(ord("M"), b"{}").encode()[:10] == bytes.fromhex("a55a4db0020000007b7d")


@seeded
@given(frames, junk, st.integers(1, 50))
def test_frames_are_found_among_junk_however_the_stream_is_cut(sent, between, size):
    assert read_in_pieces(b"".join(b"".join(between) + frame.encode() for frame in sent), size) == sent


@seeded
@given(frames.filter(bool), st.data())
def test_a_damaged_byte_costs_its_own_frame_and_no_other(sent, data):
    victim = data.draw(st.integers(0, len(sent) - 1))
    encoded = [bytearray(frame.encode()) for frame in sent]
    encoded[victim][data.draw(st.integers(0, len(encoded[victim]) - 1))] ^= data.draw(st.integers(1, 255))
    assert read_in_pieces(b"".join(encoded), 7) == sent[:victim] + sent[victim + 1 :]
