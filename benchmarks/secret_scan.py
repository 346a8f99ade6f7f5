"""How often the scan for secrets fires on ordinary source, and how long it takes.

make bench BENCH=secret_scan ARGS="src .venv/lib/python3.15/site-packages/httpx"
"""

import sys
import time
from pathlib import Path

from huerto.gateway.secrets import holds_secret

PIECE_CHARS = 3000

for folder in map(Path, sys.argv[1:] or ["src"]):
    texts = [path.read_text("utf-8", errors="replace") for path in sorted(folder.rglob("*.py"))]
    pieces = [text[n : n + PIECE_CHARS] for text in texts for n in range(0, len(text), PIECE_CHARS)]
    start_s = time.process_time()
    flagged = sum(map(holds_secret, pieces))
    ms_per_kb = (time.process_time() - start_s) * 1e6 / sum(map(len, pieces))
    print(f"{folder.name}: {flagged} of {len(pieces)} pieces flagged, {ms_per_kb:.2f} ms per KB")
