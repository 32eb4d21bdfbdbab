"""Time and peak memory of `omg predict` on a video looped to 6 and to 60 minutes.

Usage, in the folder of a trained run: python benchmarks/long_video.py VIDEO [OVERRIDE ...]
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import av


def loop(source, target, minutes):
    """Repeat the packets as they are, since encoding an hour would take longer than the test."""
    with av.open(source) as original, av.open(str(target), "w") as copy:
        streams = {s.index: copy.add_stream_from_template(s) for s in original.streams}
        length = original.duration / av.time_base + 0.1  # so that no timestamps collide
        for repeat in range(round(60 * minutes / length)):
            original.seek(0)
            for packet in original.demux():
                if packet.size:
                    shift = round(repeat * length / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = streams[packet.stream.index]
                    copy.mux(packet)


def main(video, *overrides):
    for minutes in (6, 60):
        with TemporaryDirectory() as folder:
            loop(video, long := Path(folder) / "long.mp4", minutes)
            words = f"input={long}", f"output={folder}/out.csv", f"cache_dir={folder}/cache"
            start = time.perf_counter()
            process = subprocess.Popen([sys.executable, "-m", "omg", "predict", *words, *overrides])
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
        if status:
            sys.exit(1)
        print(f"{minutes} minutes: {seconds:.0f} s, {usage.ru_maxrss / 1024:.0f} MiB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
