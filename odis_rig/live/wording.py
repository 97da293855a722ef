"""The library's messages in the page's words."""

import re

_OPTION = r"`([a-z][a-z_]*)=([^`\n]*)`"
_CONTROLS = {
    "average": "“Average”",
    "band_nm": "“Light range”",
    "column": "“Column”",
    "exposure_s": "“Exposure”",
    "home": "“Home the stage”",
    "inferred": "“Show inferred values”",
    "known": "an area marked “Known”",
    "notes": "“Notes”",
    "planes": "“Planes”",
    "quantity": "“File holds”",
    "same_light": "“Same light”",
    "scene": "“Scene”",
    "sensor_signal": "“Sensor signal”",
    "tile": "“Its reflectance”",
    "white": "an area marked “White reference”",
}
_PHRASES = {
    r"capture with `exposure_s=.auto.`": "press “Auto”",
    r"pass `sensor_signal=True`": "tick “Sensor signal”",
    r"pass `same_light=True`": "tick “Same light”",
    r"add `home=True`": "press “Home the stage”",
    r"`planes=(\d+)`": r"\1 planes",
    r"Give `quantity=(\w+)`": r"Set “File holds” to \1",
    r" or `quantity=(\w+)`": r" or \1",
    r"reconstruct (them )?with `calibration=.latest.`": "capture again",
    r"`lamp_spectrum=FILE`": "the lamp's spectrum",
    r"`known=AREA=white`": "“Known: white”",
    r" ?\(`known=`\)": " (mark it “Known”)",
}
_LACKING = rf"`(?!(?:{'|'.join(_CONTROLS)})=)[a-z][a-z_]*=[^`\n]*`"


def in_page_words(message: str) -> str:
    """Options become the page's controls. A way out that needs one that it lacks is left out."""
    for phrase, words in _PHRASES.items():
        message = re.sub(phrase, words, message)
    cause, *advice = re.split(r"(?<=\.) ", message)
    sentences = [_without_lacking(cause) or cause, *map(_without_lacking, advice)]
    return re.sub(
        _OPTION,
        lambda option: _CONTROLS.get(option[1], option[1].replace("_", " ")),
        " ".join(filter(None, sentences)),
    )


def _without_lacking(sentence: str) -> str:
    if not re.search(_LACKING, sentence):
        return sentence
    among_others = rf"(?<!,) or {_LACKING}|, (?!or )[^,;`]*{_LACKING}(?=, or )"
    sentence = re.sub(among_others, "", sentence.removesuffix("."))
    clauses = (
        ", or ".join(way for way in clause.split(", or ") if not re.search(_LACKING, way))
        for clause in sentence.split("; ")
    )
    kept = "; ".join(filter(None, clauses)).removeprefix("or ")
    return kept and f"{kept[0].upper()}{kept[1:]}."
