"""What the tagger can say about a word. The order of each list is that of the tagger's outputs."""

COLORS = (
    *("black", "white", "gray", "brown", "beige", "red", "orange", "yellow", "green", "blue", "purple", "pink"),
    *("dark", "pale"),
)
SIZES = ("large", "small", "tall", "short", "long", "thin", "round", "square")
# Where a thing is in its room, or how it ranks among things of its kind.
PLACES = (
    *("corner", "middle", "alone", "central", "outermost", "leftmost", "rightmost", "highest", "lowest"),
    *("largest", "smallest", "tallest", "shortest", "longest", "darkest", "lightest"),
)
ORDINALS = ("second", "third", "fourth", "fifth")
# Words that mention a thing: by name, as "one" of a kind named elsewhere, as "anything", or a room by its name.
MENTIONS = ("noun", "one", "any", "room")
KINDS = (
    "grammar",  # says nothing by itself about which thing is meant
    *MENTIONS,
    "continued",  # a later word of the same name
    *COLORS,
    *SIZES,
    *PLACES,
    *ORDINALS,
    "count",
    "look",  # a quality that only an image can show: "wooden"
    "part",  # "with wheels"
    "use",  # what the thing is wanted for
    "entering",  # the speaker stands at the door
    "unused",  # means something that a scan cannot show: "northern", "Anna's"
)

# How a mentioned thing places its parent: in "the cup on the desk", the desk is linked to the cup by "on".
RELATIONS = (
    *("near", "on", "in", "holds", "with", "of", "above", "under", "left", "right", "front", "behind", "across"),
    *("faces", "far", "nearest", "farthest", "end", "between"),
)
RANKING = ("nearest", "farthest")  # the relations that compare a thing with others of its kind
LINKS = (
    "target",  # the thing that is asked for
    "also",  # a later item of a list
    "again",  # a second mention of the target
    "except",
    "facing",  # what the speaker looks at
    "standing",  # where the speaker stands
    "aside",  # says nothing about the target
    *RELATIONS,
)
FLAGS = (
    "denied",
    "many",  # all that fit are wanted, not the one that fits best
    "stated",  # the text says that the thing is there
    "visited",  # a command takes the target to it, or from it
)
