"""Write docs/pictures/demo.png, the README's picture, from what `odis demo` draws."""

import io
import tempfile
from pathlib import Path

from PIL import Image

from odis_rig.rig.demo import run_demo

TARGET = Path(__file__).resolve().parents[1] / "docs" / "pictures" / "demo.png"
LIMIT_BYTES = 500_000


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        demo = run_demo(Path(folder))
        with Image.open(demo.picture) as drawn:
            # Steps of 3 in 255 are invisible, and take out the noise that PNG cannot pack.
            picture = drawn.convert("RGB").point(lambda level: 3 * round(level / 3))
    packed = io.BytesIO()
    picture.save(packed, "PNG", optimize=True)
    if packed.tell() > LIMIT_BYTES:
        raise SystemExit(f"The picture takes {packed.tell()} bytes, over {LIMIT_BYTES}.")
    TARGET.write_bytes(packed.getvalue())
    print(f"{TARGET}: {packed.tell()} bytes; mean SAM {demo.sam_deg:.1f}°")


if __name__ == "__main__":
    main()
