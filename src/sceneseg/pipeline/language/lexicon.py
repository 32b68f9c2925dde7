"""The English that descriptions of rooms are written in. Each entry is a regular expression over lower-case words."""

_ROOM = (
    "(?:room|kitchen|office|bathroom|bedroom|(?:living|dining) room|hall|hallway|lobby|space|area|scene|scan|apartment)"
)
_COMPASS = "(?:north|south|east|west)(?: ?(?:east|west))?(?:ern)?(?: ?most)?"
_AT = "(?:(?:to|on|at|in|into|by|near|towards?) )?(?:(?:the|a|one) )*(?:(?:very|far|immediate|direct) )?"
_PHRASE_END = (
    r"(?= (?:[.,;:!?]|is|as|has|and|that|which|where|with|next|near|nearest|close|closest|by|to|in|on|at|of|under"
    r"|above|behind|beside|between|against|across|there|it|the|\w+ed|\w+ing)(?: |$)|$)"
)
_SIDE = "(?: hand)?(?: (?:side|end|corner|edge|part))?"

# Between a thing and one or two others. The other follows the phrase.
RELATIONS = {
    "near": "next to|next|besides?|by|near|nearby|near to|close to|close by|adjacent(?: to)?|alongside|along|at|around"
    "|(?:up )?against|touching|surround(?:s|ed by|ing)|(?:to|from)(?= (?:the|an?|it|another))|towards?|past"
    f"|{_AT}(?:sides?|edge|corner|base) of",
    "end": f"{_AT}(?:end|head|foot) of",
    "on": "on|onto|upon|atop(?: of)?|(?:on ?)?(?:the )?top of|on (?:the )?top(?! [a-z])|(?:hanging|hangs) from",
    "in": f"in|into|inside(?: of)?|within|{_AT}(?:middle|cent(?:er|re)) of",
    "above": "above|over|over ?top(?: of)?|higher than",
    "under": "under|underneath|beneath|below|lower than",
    "between": "(?:in ?)?between|among|amongst",
    "left": f"{_AT}left{_SIDE} (?:of|to)",
    "right": f"{_AT}right{_SIDE} of|to the right to",
    "front": "(?:(?:in|at|to) ?)(?:the )?front of|in ?front|before|ahead of",
    "behind": "behind|(?:in|at|to) (?:the )?back of",
    "across": "across(?: the room)? from|opposite(?: to| of| from)?",
    "faces": "faces|(?:turned|pointing|pointed) (?:to|towards?|at)",
    "far": "(?:far |further |farther )?away from|far from",
    "nearest": "(?:nearest|closest|closer|nearer)(?: to)?",
    "farthest": "(?:farthest|furthest|farther|further)(?: away)?(?: from)?",
}
INVERSES = {"on": "holds", "in": "holds", "above": "under", "under": "above", "left": "right", "right": "left"}
INVERSES |= {"front": "behind", "behind": "front", "across": "across", "far": "far", "farthest": "far"}

# Where a thing is in the room, or among its like.
PLACES = {
    "corner": f"{_AT}(?:(?:{_COMPASS}|back|front|left|right) )*corner(?: of (?:the|a|this) (?:{_ROOM}|walls?)|(?! of))",
    "middle": f"{_AT}(?:middle|cent(?:er|re))(?: of (?:the|a|this) {_ROOM})",
    "central": f"{_AT}(?:middle|cent(?:er|re)|central)(?! of)",
    "leftmost": f"(?:from the |(?:farthest|furthest) )?{_AT}left(?: ?most)?{_SIDE}(?: of the {_ROOM})?",
    "rightmost": f"(?:from the |(?:farthest|furthest) )?{_AT}right(?: ?most)?{_SIDE}(?: of the {_ROOM})?",
    "highest": "upper(?: ?most)?|top ?most|top(?= (?!and|or|that|is)[a-z])|highest|higher|overhead",
    "lowest": "bottom(?: ?most)?|lowest|lower",
    "largest": "largest|biggest|larger|bigger",
    "smallest": "smallest|smaller|tiniest|littlest",
    "tallest": "tallest|taller",
    "shortest": "shortest|shorter",
    "longest": "longest|longer|widest|wider",
    "darkest": "darkest|darker",
    "lightest": "lightest|lighter|brightest|brighter",
    "alone": "alone|by itself|on its own|isolated|lone",
}
ORDINALS = {"1": "second|2nd", "2": "third|3rd", "3": "fourth|4th", "4": "fifth|5th"}

SIZES = {
    "large": "large|big|huge|giant|massive",
    "small": "small|little|tiny|compact",
    "tall": "tall|high",
    "short": "short|low",
    "long": "long|wide",
    "thin": "thin|narrow|skinny|slim",
    "round": "round|circular|oval|cylindrical|cylinder|circle",
    "square": "square",
}
COLORS = {
    "black": "black(?:ish)?|charcoal",
    "white": "white|whitish|off white|ivory",
    "gray": "gr[ae]y(?:ish)?|silver|metallic|stainless(?: steel)?",
    "brown": "brown(?:ish)?|chocolate|mahogany",
    "beige": "beige|tan|cream|khaki|light brown|taupe",
    "red": "red|reddish|maroon|burgundy|crimson",
    "orange": "orange",
    "yellow": "yellow(?:ish)?|gold|golden",
    "green": "green(?:ish)?|olive|lime",
    "blue": "blue|bluish|navy|teal|turquoise|cyan",
    "purple": "purple|violet|lavender",
    "pink": "pink(?:ish)?|magenta",
    "dark": "dark",
    "pale": "pale|bright|light(?= (?:colou?r|gr[ae]y|blue|green|tan|cream|yellow|pink|beige|wood|purple|red))",
}
# Qualities that only the image model can judge. Any unknown word before a noun is treated as one too.
LOOKS = (
    "wood|wooden|metal|steel|plastic|glass|leather|fabric|cloth|wicker|marble|stone|ceramic|porcelain|cardboard|mesh"
    "|striped|patterned|padded"
    "|upholstered|cushioned|open|closed|empty|full(?! of)|curved|rolling|wheeled|armless|[lu] shaped"
)
# Nouns that name a part of the thing spoken of, not another object.
PARTS = (
    "(?:arm ?rest|back ?rest|arm|leg|wheel|caster|handle|knob|door ?knob|drawer|lid|back|base|frame|level|tier|pane"
    "|stripe|surface|finish|side|edge|front|top)s?"
)
# Words that are nouns when they stand alone after "a" or "the".
ALSO_NOUNS = f"(?:orange|glass|cloth|stone|can)(?! and){_PHRASE_END}"
# What a thing is wanted for.
USES = {
    "chair,sofa,stool,bench": "(?:to|can i|i can|can we) sit(?: down)?(?: on| in)?",
    "bed": "(?:to|can i|i can|can we) (?:sleep|lie down)(?: on| in)?",
    "sink": "(?:to|can i|i can|can we) wash(?: (?:my|your|our) hands)?",
    "stove,microwave": "(?:to|can i|i can|can we) cook(?: on| with)?",
    "cup,bottle": "(?:to|can i|i can|can we) drink(?: from)?",
    "book": "(?:to|can i|i can|can we) read",
}

GRAMMAR = {
    "stop": r"[.;!?]",
    "comma": r"[,:]|but|then|while",
    "and": "and|as well as",
    "or": "or",
    "that": "that|which|who",
    "the": "the|this|these|those|its|their|your|my|our",
    "a": r"an?|some|any|every|all|each|several|many|both|\d+|two|three|four|five|six|seven|eight|nine|ten"
    "|(?:set|pair|piece|row|group|stack|pile|couple|bunch|kind|type|one)s? of",
    "other": "another|other|others",
    "it": "it|they|them|itself|(?:this|these)(?= (?:is|are|has|have|sits))",
    "one": "ones?|objects?|items?|things?|something|anything|everything|somewhere|place(?= to)",
    "be": "is|are|was|were|be|(?:appears?|seems?|looks?)(?: to be)?",
    "there": "there (?:is|are)|(?:is|are) there",
    "with": "with|full of|has|have|having|holds?|holding|contains?|containing|supports?|supporting",
    "without": "without|(?:with|has|have) no|(?:does|do) not have",
    "not": "not|no|never|except",
    "of": "of",
    "want": "(?:look|looking|search|searching) for|find|select|choose|pick|show(?: me)?|locate|want|where (?:is|are)"
    "|(?:talking|thinking) (?:about|of)|referring to|correct|target",
    "facing": "(?:(?:when|while|if|you|you are) )?facing(?: towards?)?|face"
    "|(?:look|looking|staring|stare) (?:at|towards?|out)",
    "standing": "(?:your|my) back (?:is )?(?:to|towards?|against)|(?:you (?:are )?|when |while |if |^)(?:stand|standing"
    "|sit|sitting) (?:in front of|next to|at|in|on|by|near)|(?:coming|walking|come|walk) (?:in )?(?:through|from)",
    "entering": f"(?:enter|entering|(?:walk|walking|come|coming) in(?:to)?)(?: the {_ROOM})?",
    "skip": f"(?:(?:in|of|inside|into|on|at|along) )?(?:the|this|a) (?:(?:same|other|far|{_COMPASS}) )?"
    f"(?:side of the )?{_ROOM}{_PHRASE_END}|{_COMPASS}"
    "|(?:in |the )?(?:colou?r|shape|size)(?:ed|d)?(?: (?:like|of) an?)?|made (?:out )?(?:of|from)|rectang(?:le|ular)"
    "|prism|cube|right(?= (?:next|beside|by|near|behind|above|below|under|underneath|in|on|at|against|over|up))"
    "|(?:sit|stand|rest|lie|lay|hang|lean|set|run|goe|appear|seem)s?|sitting|standing|resting|lying|laying|hanging"
    "|leaning|hung|placed|located|situated|positioned|mounted|pushed|pulled|tucked|kept|found|seen|put|used|built"
    "|i|me|we|you|can|could|will|would|should|do|does|see|notice|please|(?:to|from)(?! (?:the|an?|it|another) )"
    "|for|as|so|if|when|where|what|how|there"
    "|here|up|out|off|down|very|quite|just|also|only|too|about|almost|most|more|than|like|same|similar|first|last"
    "|much|go|including|he|directly|slightly|immediately|closely|highlighted|single|medium|sized"
    "|upon(?= entering)|through|across|away",
}
