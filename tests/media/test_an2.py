import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from vultus.errors import Refused, Status
from vultus.media.an2 import face_records
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Reader

FINGERPRINT = (4, (24).to_bytes(4, "big") + b"\x1c\x1d10.003:FACE\x1d\x1c" + bytes(5))


def tagged(kind, fields):
    body = b"".join(b"\x1d%d.%03d:%s" % (kind, tag, value) for tag, value in fields.items()) + b"\x1c"
    return kind, b"%d.001:%09d" % (kind, len(b"%d.001:" % kind) + 9 + len(body)) + body


def photo_record(image, shows=b"FACE", compression=b"PNG", size=(0, 0), colours=b"SRGB"):
    return tagged(10, {3: shows, 6: b"%d" % size[0], 7: b"%d" % size[1], 11: compression, 12: colours, 999: image})


def transaction(*records):
    records = (tagged(2, {2: b"00"}), *records)
    listed = b"\x1e".join([b"1\x1f%d" % len(records), *(b"%d\x1f01" % kind for kind, _ in records)])
    return tagged(1, {2: b"0500", 3: listed})[1] + b"".join(record for _, record in records)


def encoded(path, form):
    file = io.BytesIO()
    Image.open(path).save(file, form)
    return file.getvalue()


def test_every_face_record_is_read_and_a_bad_one_is_named(orl, standard):
    photos = next(iter(orl.values()))
    raw = np.asarray(Image.open(photos[2]))
    file = transaction(
        FINGERPRINT,
        photo_record(encoded(photos[0], "PNG")),
        photo_record(encoded(photos[3], "PNG"), shows=b"TATTOO"),
        photo_record(encoded(photos[1], "JPEG2000"), compression=b"JP2"),
        photo_record(encoded(photos[1], "JPEG")[:900], compression=b"JPEGB"),
        photo_record(raw.tobytes(), compression=b"NONE", size=raw.shape[::-1], colours=b"GRAY"),
    )
    reader = Reader(standard)
    read = reader.read(Entry("booking", file))
    assert (read.status, read.records) == (Status.OK, (4, 6, 8))
    assert read.message.startswith("booking: record 7: damaged")
    for face, photo in zip(read.faces, photos, strict=False):
        assert np.array_equal(face.embedding, reader.read(Entry("", photo)).faces[0].embedding)
    assert np.array_equal(read.picture(2).pixels[..., 0], raw)
    assert [len(person.faces) for person in reader.read_everyone(Entry("booking", file))] == [3]


def test_a_transaction_without_a_face_record_says_so(standard):
    read = Reader(standard).read(Entry("prints", transaction(FINGERPRINT, photo_record(b"x", shows=b"MARK"))))
    assert read.status is Status.NO_FACE
    assert read.message.startswith("prints: the transaction has no face record")


def test_a_transaction_cut_anywhere_is_refused():
    whole = transaction(FINGERPRINT, photo_record(b"picture"))
    for length in range(len(whole)):
        with pytest.raises(Refused, match="damaged ANSI/NIST-ITL"):
            face_records(io.BytesIO(whole[:length]), "cut")


@given(st.binary(max_size=200))
def test_an_image_may_hold_any_bytes(image):
    image += b"\x1d10.003:SCAR\x1c"
    records = face_records(io.BytesIO(transaction(photo_record(image), FINGERPRINT)), "any")
    assert [record.image for record in records] == [image]


def test_nists_reference_files(data, standard):
    read = {path.name: Reader(standard).read(Entry("", path)) for path in (data / "an2").glob("*.an2")}
    assert read["type-10-sap10.an2"].picture().pixels.shape == (1575, 1181, 3)
    assert read["type-10-branded-tattoo-mark.an2"].status is Status.NO_FACE
