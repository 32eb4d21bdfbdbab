"""One decoding pass over a clip's picture and sound."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from omg.errors import BrokenMediaError
from omg.media.frame import TIME_TOLERANCE, Frame, Scalers, Timeline
from omg.media.sound import Sound, Soundtrack

MARGIN = 1.0  # seconds read around a segment, as streams interleave loosely and codecs warm up
GUESSED_DURATION = {"mp3", "aac"}  # formats whose length FFmpeg may estimate from the bit rate


class Recording:
    """A file, or a segment of it. Times count from the start of the file, as a player shows."""

    def __init__(self, path: Path, start: float | None = None, end: float | None = None) -> None:
        self.path = path
        self.start = start or 0.0
        self.end = end or math.inf
        self.timeline, self.until = self._scan()

    def play(self, *, picture: bool, sample_rates: Collection[int] = ()) -> Iterator[Frame | Sound]:
        """Yield the frames, and the sound at each rate, each in order of time."""
        held = None
        for item in self._decode(picture, sample_rates):
            if isinstance(item, Sound):
                if len((piece := item.between(self.start, self.end)).samples):
                    yield piece
                continue
            if held:
                held.until = item.since = item.time
                yield held
            held = item
        if held:
            yield held

    def _decode(self, picture: bool, sample_rates: Collection[int]) -> Iterator[Frame | Sound]:
        tracks: list[Soundtrack] = []
        scalers: Scalers = {}
        time = -math.inf
        with self._open() as container:
            origin = _origin(container)
            video = _video_stream(container) if picture else None
            audio = container.streams.best("audio") if sample_rates else None
            if video:
                video.thread_type = "AUTO"
                aspect = float(video.sample_aspect_ratio or 1)
            for raw in self._frames(container, [stream for stream in (video, audio) if stream]):
                stamp = None if raw.time is None else raw.time - origin
                if isinstance(raw, av.AudioFrame):
                    tracks = tracks or [Soundtrack(rate, stamp or 0.0) for rate in sample_rates]
                    for track in tracks:
                        yield from track.add(raw)
                elif video:
                    time = stamp if stamp is not None and stamp > time else _after(time, video)
                    if self._holds(time):
                        yield Frame(raw, aspect, scalers, time)
            for track in tracks:
                yield from track.add(None)

    def _frames(
        self, container: InputContainer, streams: list[Stream]
    ) -> Iterator[av.AudioFrame | av.VideoFrame]:
        if streams:
            for packet, _ in self._packets(container, streams):
                yield from packet.decode()
            for stream in streams:
                for frame in stream.codec_context.decode(None):  # type: ignore[attr-defined]
                    frame.time_base = stream.time_base
                    yield frame

    def _scan(self) -> tuple[Timeline | None, float]:
        """The frames' times and when the clip ends, from the packets: headers misstate them."""
        times: list[float] = []
        reached, time = 0.0, -math.inf
        with self._open() as container:
            video = _video_stream(container)
            if not video and not container.streams.audio:
                raise BrokenMediaError("it has neither picture nor sound")
            for packet, stamp in self._packets(container, list(container.streams)):
                if stamp is not None:
                    reached = max(reached, stamp + float((packet.duration or 0) * packet.time_base))
                if video and packet.stream.index == video.index and not packet.is_discard:
                    time = _after(time, video) if stamp is None else stamp
                    times += [time] if self._holds(time) else []
            self._check_length(container, reached)
        timeline = Timeline(min(times), max(times), len(times)) if times else None
        return timeline, min(max(reached, time), self.end)

    def _check_length(self, container: InputContainer, reached: float) -> None:
        stated = (container.duration or 0) / av.time_base
        if self.start and self.start >= max(stated, reached):
            raise BrokenMediaError(f"its segment starts at {self.start:g} s, after the file ends")
        # Matroska's duration counts from zero, and most others' from the first timestamp.
        expected = min(stated - max(_origin(container), 0), self.end)
        if container.format.name not in GUESSED_DURATION and reached < 0.95 * expected - 0.5:
            raise BrokenMediaError(f"it is cut short at {reached:.1f} of {stated:.1f} s")

    def _packets(
        self, container: InputContainer, streams: list[Stream]
    ) -> Iterator[tuple["av.Packet[Any]", float | None]]:
        """The packets in and around the segment, with their times."""
        origin = _origin(container)
        if self.start > MARGIN:
            container.seek(round((origin + self.start - MARGIN) * av.time_base))
        unfinished = {stream.index for stream in streams if stream.type in ("audio", "video")}
        for packet in container.demux(streams):
            if not packet.size:
                continue
            ticks = packet.dts if packet.pts is None else packet.pts
            time = None if ticks is None else float(ticks * packet.time_base) - origin
            yield packet, time
            if time is not None and time > self.end + MARGIN:
                unfinished.discard(packet.stream.index)
                if not unfinished:
                    return

    def _holds(self, time: float) -> bool:
        return self.start <= time + TIME_TOLERANCE < self.end

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        # An absolute path is never taken for a URL, and a playlist may name local files only.
        name, options = str(self.path.absolute()), {"protocol_whitelist": "file"}
        try:
            with av.open(name, container_options=options, metadata_errors="ignore") as container:
                yield container
        except av.FFmpegError as error:
            raise BrokenMediaError(f"it cannot be decoded ({error.strerror})") from error
        except ValueError as error:  # PyAV's own: no decoder, or the sound changes its format
            raise BrokenMediaError(f"it cannot be decoded ({error})") from error


def _origin(container: InputContainer) -> float:
    return (container.start_time or 0) / av.time_base


def _video_stream(container: InputContainer) -> av.VideoStream | None:
    """The first moving picture: cover art is a video stream too."""
    streams = container.streams.video
    return next((s for s in streams if Disposition.attached_pic not in s.disposition), None)


def _after(time: float, video: av.VideoStream) -> float:
    """The time of a frame whose own is absent or out of order, as in AVI and raw streams."""
    return max(time + 1 / float(video.guessed_rate or 25), 0.0)
