"""The video containers that are read, told by their first bytes and never by a file's name.

Each holds its own pictures. Playlists and other formats that point to further files or to URLs are absent
on purpose: the decoder is always told the container, so it never gets to choose one of those.
"""

import re

HEAD_BYTES = 1024
# FFmpeg's name for the container, and how a file of it begins.
_SIGNATURES = {
    "mov": rb".{4}(ftyp|moov|mdat|wide|free|skip|styp)",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "avi": rb"RIFF.{4}AVI ",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "flv": rb"FLV\x01",
    "ogg": rb"OggS",
    "mxf": rb"\x06\x0e\x2b\x34\x02\x05\x01\x01",
    "dhav": rb"DHAV|DAHUA",
    # Hikvision recorders put a header of their own in front.
    "mpeg": rb"\x00\x00\x01\xba|IMKH",
    "mpegts": rb"(G.{187}){4}|(.{4}G.{187}){4}",
    "h264": rb"\x00{2,3}\x01[\x06\x09\x27\x47\x67]",
    "hevc": rb"\x00{2,3}\x01[\x40\x46]\x01",
}


def video_container(head: bytes) -> str | None:
    """Return the container that a file's first `HEAD_BYTES` bytes belong to, if it is one that is read."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)
