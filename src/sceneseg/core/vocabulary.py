"""Class names: the built-in vocabularies, synonyms, and which names fall under which."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from sceneseg.core.errors import SceneSegError

MAX_CLASSES = 2000
MAX_NAME_LENGTH = 200


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in re.split(r"[,;\t\r\n]", text) if name.strip())


def _table(text: str) -> dict[str, str]:
    """Rows of `head: member, member;` as a map from each member to its head."""
    rows = (row.split(":") for row in text.split(";") if row.strip())
    return {member: head.strip() for head, members in rows for member in _names(members)}


# The benchmarks' classes, in their own order (Dai et al. 2017; Rozenberszki et al. 2022; Armeni et al. 2016).
SCANNET20 = _names("""
    wall, floor, cabinet, bed, chair, sofa, table, door, window, bookshelf, picture, counter, desk, curtain,
    refrigerator, shower curtain, toilet, sink, bathtub, other furniture
""")
SCANNET200 = _names("""
    wall, chair, floor, table, door, couch, cabinet, shelf, desk, office chair, bed, pillow, sink, picture,
    window, toilet, bookshelf, monitor, curtain, book, armchair, coffee table, box, refrigerator, lamp,
    kitchen cabinet, towel, clothes, tv, nightstand, counter, dresser, stool, cushion, plant, ceiling, bathtub,
    end table, dining table, keyboard, bag, backpack, toilet paper, printer, tv stand, whiteboard, blanket,
    shower curtain, trash can, closet, stairs, microwave, stove, shoe, computer tower, bottle, bin, ottoman,
    bench, board, washing machine, mirror, copier, basket, sofa chair, file cabinet, fan, laptop, shower, paper,
    person, paper towel dispenser, oven, blinds, rack, plate, blackboard, piano, suitcase, rail, radiator,
    recycling bin, container, wardrobe, soap dispenser, telephone, bucket, clock, stand, light, laundry basket,
    pipe, clothes dryer, guitar, toilet paper holder, seat, speaker, column, bicycle, ladder, bathroom stall,
    shower wall, cup, jacket, storage bin, coffee maker, dishwasher, paper towel roll, machine, mat, windowsill,
    bar, toaster, bulletin board, ironing board, fireplace, soap dish, kitchen counter, doorframe,
    toilet paper dispenser, mini fridge, fire extinguisher, ball, hat, shower curtain rod, water cooler,
    paper cutter, tray, shower door, pillar, ledge, toaster oven, mouse, toilet seat cover dispenser, furniture,
    cart, storage container, scale, tissue box, light switch, crate, power outlet, decoration, sign, projector,
    closet door, vacuum cleaner, candle, plunger, stuffed animal, headphones, dish rack, broom, guitar case,
    range hood, dustpan, hair dryer, water bottle, handicap bar, purse, vent, shower floor, water pitcher,
    mailbox, bowl, paper bag, alarm clock, music stand, projector screen, divider, laundry detergent,
    bathroom counter, object, bathroom vanity, closet wall, laundry hamper, bathroom stall door, ceiling light,
    trash bin, dumbbell, stair rail, tube, bathroom cabinet, cd case, closet rod, coffee kettle, structure,
    shower head, keyboard piano, case of water bottles, coat rack, storage organizer, folded chair, fire alarm,
    power strip, calendar, poster, potted plant, luggage, mattress
""")
S3DIS = _names("ceiling, floor, wall, beam, column, window, door, table, chair, sofa, bookcase, board, clutter")
DEFAULT = _names("""
    wall, floor, ceiling, door, window, curtain, blinds, stairs, column, radiator, fireplace, chair, stool,
    bench, sofa, ottoman, bed, table, desk, nightstand, counter, cabinet, dresser, wardrobe, shelf, bookshelf,
    tv stand, refrigerator, stove, microwave, dishwasher, range hood, washing machine, sink, toilet, bathtub,
    shower curtain, towel, mirror, picture, whiteboard, clock, lamp, fan, tv, monitor, laptop, keyboard,
    computer tower, printer, telephone, speaker, piano, guitar, plant, pillow, blanket, rug, clothes, shoe, bag,
    backpack, suitcase, box, basket, trash can, book, bottle, cup, bicycle, ladder, person, object
""")
VOCABULARIES = {"default": DEFAULT, "scannet20": SCANNET20, "scannet200": SCANNET200, "s3dis": S3DIS}
STUFF = ("wall", "floor", "ceiling")
CATCH_ALL = "object"  # takes every real thing that no other class takes
VAGUE = (CATCH_ALL, "structure", "appliance", "other furniture")  # no picture looks like these

SYNONYMS = _table("""
    sofa: couch, settee, loveseat, sectional; armchair: sofa chair, easy chair, lounge chair, recliner;
    office chair: desk chair, swivel chair, computer chair, rolling chair; folded chair: folding chair;
    ottoman: footstool, footrest, pouf; stool: bar stool; end table: side table; dining table: kitchen table;
    nightstand: bedside table, night table; dresser: chest of drawers; wardrobe: armoire, wardrobe closet;
    cabinet: cupboard; file cabinet: filing cabinet; shelf: shelving, shelving unit; bookshelf: bookcase;
    counter: countertop, worktop; tv stand: media console, entertainment center; bathroom vanity: vanity;
    refrigerator: fridge; mini fridge: mini refrigerator; stove: cooker, cooktop, hob; microwave: microwave oven;
    range hood: cooker hood, extractor hood; washing machine: washer; clothes dryer: dryer, tumble dryer;
    coffee maker: coffee machine; kettle: coffee kettle, tea kettle; water cooler: water dispenser;
    sink: washbasin, basin; toilet: wc, commode; bathtub: bath, tub; handicap bar: grab bar;
    trash can: trash bin, garbage can, garbage bin, waste bin, wastebasket, rubbish bin, dustbin;
    laundry basket: laundry hamper, hamper; storage bin: storage container; suitcase: luggage; purse: handbag;
    backpack: rucksack; tv: television, tv screen; monitor: computer monitor, computer screen, display;
    computer tower: computer, pc, desktop computer; mouse: computer mouse; telephone: phone;
    copier: photocopier, copy machine; speaker: loudspeaker; keyboard piano: synthesizer, electric piano;
    picture: photo, photograph, picture frame, artwork; blackboard: chalkboard; plant: houseplant;
    bulletin board: notice board, cork board, pinboard; curtain: drape; blinds: blind, window blinds;
    rug: carpet; blanket: duvet, comforter, quilt; clothes: clothing; jacket: coat; cup: mug; bicycle: bike;
    stairs: stair, staircase, stairway, steps; column: pillar; rail: railing; stair rail: handrail, banister;
    divider: partition, room divider; radiator: heater; power outlet: outlet, socket; floor: ground, flooring;
    stuffed animal: teddy bear, plush toy; vacuum cleaner: vacuum; person: people, human; doorframe: doorway;
    fire alarm: smoke detector; ceiling light: ceiling lamp, chandelier; other furniture: furniture;
    object: clutter
""")

# A name that is missing from the user's list falls to the nearest name above it that is in the list.
PARENTS = _table("""
    wall: shower wall, closet wall, column, light switch, power outlet, vent; ceiling: beam;
    floor: shower floor, rug; rug: mat;
    door: doorframe, closet door, shower door, bathroom stall door; window: windowsill;
    chair: armchair, office chair, folded chair, dining chair; bed: mattress, bunk bed;
    table: coffee table, end table, dining table, desk, nightstand; counter: kitchen counter, bathroom counter;
    cabinet: kitchen cabinet, bathroom cabinet, file cabinet, dresser, wardrobe; bathroom cabinet: bathroom vanity;
    shelf: bookshelf; curtain: shower curtain; picture: poster, painting; refrigerator: mini fridge;
    other furniture: trash can, radiator, ottoman, piano, bench, stool, tv stand, crib, pool table, cart;
    trash can: recycling bin; board: whiteboard, blackboard, bulletin board;
    lamp: table lamp, floor lamp, ceiling light; light: lamp; fan: ceiling fan; plant: potted plant;
    clothes: jacket, hat; bag: backpack, purse, paper bag; box: crate, tissue box; basket: laundry basket;
    container: storage bin, bucket; bottle: water bottle, laundry detergent; clock: alarm clock;
    stove: oven; toaster: toaster oven; printer: copier; piano: keyboard piano; rail: stair rail, handicap bar;
    rack: coat rack, dish rack; toy: stuffed animal, ball; decoration: vase, candle, sculpture;
    appliance: refrigerator, stove, microwave, dishwasher, washing machine, clothes dryer, toaster, coffee maker
""")
# Falling under "furniture" itself, rather than under the benchmarks' class for the remainder.
FURNITURE = _names("chair, sofa, bed, table, cabinet, shelf, counter, ottoman, bench, stool, tv stand, crib")

# The names that naming needs no text model for.
_INDUSTRIAL = _names("duct, tank, air conditioner")
_KNOWN = (*DEFAULT, *_INDUSTRIAL, *SCANNET200, *SCANNET20, *PARENTS, *PARENTS.values(), *SYNONYMS.values())


def spelling_key(name: str) -> str:
    """`name` without case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name.casefold())


_BY_KEY = {spelling_key(name): SYNONYMS.get(name, name) for name in (*_KNOWN, *SYNONYMS)}
KNOWN = tuple(dict.fromkeys(_BY_KEY.values()))


@lru_cache(maxsize=4 * MAX_CLASSES)
def canonical(name: str) -> str:
    """One spelling for all the ways to write a class: "Couches" and "sofa" both give "sofa"."""
    key = spelling_key(name)
    for form in (key, key.removesuffix("s"), key.removesuffix("es"), re.sub("ves$", "f", key)):
        if form in _BY_KEY:
            return _BY_KEY[form]
    return " ".join(re.split(r"[\s_-]+", name.casefold())).strip()


def is_stuff(name: str) -> bool:
    """Whether the class is a surface of the room itself, which is not divided into objects."""
    return canonical(name) in STUFF


def lineage(name: str) -> tuple[str, ...]:
    """The canonical name, then ever coarser ones: office chair, chair."""
    names = [canonical(name)]
    while names[-1] in PARENTS:
        names.append(PARENTS[names[-1]])
    return tuple(names)


def kind_of(name: str) -> str | None:
    """The known class that a phrase ends in: "chair" for "red chair"; None for "horse"."""
    words = canonical(name).split()
    endings = (canonical(" ".join(words[start:])) for start in range(len(words)))
    return next((ending for ending in endings if ending in KNOWN), None)


def match_classes(names: Iterable[str], classes: Sequence[str]) -> list[int]:
    """For each name, the index of the class that it is or falls under most closely; -1 if there is none."""
    spelled: dict[str, int] = {}
    meant: dict[str, int] = {}
    for index, name in enumerate(classes):
        spelled.setdefault(spelling_key(name), index)
        meant.setdefault(canonical(name), index)
    # "furniture" alone means all of it; beside "chair" and "table" it means the remainder.
    furniture = spelled.get("furniture", -1) if not {"chair", "table"} <= meant.keys() else -1

    def match(name: str) -> int:
        line = lineage(name)
        found = [spelled.get(spelling_key(step), meant.get(canonical(step), -1)) for step in (name, *line)]
        return next((index for index in found if index >= 0), furniture if set(line) & set(FURNITURE) else -1)

    return [match(name) for name in names]


def resolve_classes(classes: str | Iterable[str] | None) -> list[str]:
    """The caller's names in the caller's spelling, from a list, a separated string or a vocabulary's name."""
    if classes is None:
        return list(DEFAULT)
    if not isinstance(classes, Iterable):
        raise SceneSegError(f"classes: {classes!r} is not a list. Give names such as ['chair', 'table'].")
    names = list(_names(classes) if isinstance(classes, str) else classes)
    for name in names:
        if not isinstance(name, str) or not spelling_key(name):
            raise SceneSegError(f"classes: {name!r} is not a name. Give names such as 'chair' and 'table'.")
        if len(name) > MAX_NAME_LENGTH:
            raise SceneSegError(f"classes: {name[:30]!r}... is longer than {MAX_NAME_LENGTH} characters. Shorten it.")
    if len(names) == 1 and spelling_key(names[0]) in VOCABULARIES:
        return list(VOCABULARIES[spelling_key(names[0])])
    if not 0 < len(names) <= MAX_CLASSES:
        raise SceneSegError(
            f"classes: {len(names)} names were given. Give 1 to {MAX_CLASSES}, or one of {', '.join(VOCABULARIES)}."
        )
    seen: set[str] = set()
    for name in names:
        if spelling_key(name) in seen:
            raise SceneSegError(f"classes: {name!r} is listed twice. List each class once.")
        seen.add(spelling_key(name))
    return [str(name) for name in names]
