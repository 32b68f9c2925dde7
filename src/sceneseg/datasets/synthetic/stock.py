"""One new piece of any class: made to a recipe, or taken from the artists' models."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from sceneseg.datasets.synthetic import accessories, casework, fixtures, props, seating, services, textiles
from sceneseg.datasets.synthetic import materials as m
from sceneseg.datasets.synthetic.assets import Model
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.datasets.synthetic.shape import Shape

RECIPES: dict[str, Callable[[Dice], Shape]] = {
    "air conditioner": services.air_conditioner,
    "ball": accessories.ball,
    "bucket": accessories.bucket,
    "dish rack": accessories.dish_rack,
    "kettle": accessories.kettle,
    "light switch": accessories.wall_plate,
    "machine": services.machine,
    "paper": accessories.paper,
    "person": accessories.person,
    "plate": accessories.plate,
    "power outlet": accessories.wall_plate,
    "projector screen": accessories.projector_screen,
    "railing": services.railing,
    "rug": accessories.rug,
    "sign": accessories.sign,
    "stuffed animal": accessories.stuffed_animal,
    "tank": services.tank,
    "vacuum cleaner": accessories.vacuum_cleaner,
    "vase": accessories.vase,
    "vent": services.vent,
    "armchair": seating.armchair,
    "backpack": textiles.backpack,
    "bag": textiles.bag,
    "bathtub": fixtures.bathtub,
    "bed": textiles.bed,
    "bench": seating.bench,
    "bicycle": props.bicycle,
    "blanket": textiles.blanket,
    "book": props.book,
    "bottle": props.bottle,
    "bowl": lambda d: props.vessel(d(0.08, 0.16), d(0.05, 0.12), m.casing(d), 0.5, 0.2),
    "box": props.box,
    "bulletin board": lambda d: props.board(d, d.pick(m.cardboard, m.fabric)(d), d.count(2, 12)),
    "cabinet": lambda d: fixtures.lockers(d) if d.chance(0.05) else casework.cabinet(d),
    "cart": casework.cart,
    "ceiling light": fixtures.ceiling_light,
    "chair": seating.chair,
    "clock": props.clock,
    "clothes": textiles.clothes,
    "coffee maker": props.coffee_maker,
    "coffee table": casework.coffee_table,
    "computer tower": lambda d: props.block(d, (0.19, 0.44, 0.42), m.black(d), m.casing(d)),
    "copier": props.copier,
    "couch": seating.couch,
    "cup": lambda d: props.vessel(d(0.038, 0.05), d(0.09, 0.16), d.pick(m.white, m.plastic)(d), 0.8, 0.4),
    "desk": casework.desk,
    "dresser": casework.dresser,
    "end table": casework.end_table,
    "fan": props.fan,
    "file cabinet": casework.file_cabinet,
    "fire extinguisher": lambda d: Shape().lathe(
        [(0.07, 0), (0.07, 0.38), (0.02, 0.45), (0.03, 0.52)], m.plain((0.65, 0.1, 0.1))
    ),
    "fireplace": fixtures.fireplace,
    "guitar": props.guitar,
    "keyboard": props.keyboard,
    "ladder": props.ladder,
    "lamp": props.lamp,
    "laptop": props.laptop,
    "laundry basket": props.laundry_basket,
    "mat": textiles.mat,
    "microwave": fixtures.microwave,
    "mirror": fixtures.mirror,
    "monitor": props.monitor,
    "nightstand": casework.nightstand,
    "object": props.oddment,
    "office chair": seating.office_chair,
    "ottoman": seating.ottoman,
    "paper towel dispenser": lambda d: props.block(d, (0.3, 0.18, 0.37), m.casing(d)),
    "paper towel roll": lambda d: Shape().drum(d(0.05, 0.075), (0, 0.28), m.white(d)),
    "piano": props.piano,
    "picture": lambda d: d.pick(props.picture, props.picture, accessories.poster)(d),
    "pillow": textiles.pillow,
    "plant": props.plant,
    "printer": props.printer,
    "radiator": fixtures.radiator,
    "rail": fixtures.rail,
    "refrigerator": fixtures.refrigerator,
    "shoe": textiles.shoes,
    "shower": fixtures.shower,
    "sink": fixtures.sink,
    "soap dispenser": lambda d: props.block(d, (0.12, 0.1, 0.22), m.casing(d)),
    "speaker": accessories.speaker,
    "stairs": lambda d: services.flight(d, d.count(4, 11), d(0.9, 1.3)),
    "stool": seating.stool,
    "storage bin": props.storage_bin,
    "stove": fixtures.stove,
    "suitcase": textiles.suitcase,
    "table": casework.table,
    "telephone": props.telephone,
    "tissue box": lambda d: props.block(d, (0.22, 0.12, 0.1), m.printed(d)).soft(0.07, 0.03, (0.05, 0.16), m.white(d)),
    "toaster": lambda d: props.block(d, d.pick((0.28, 0.18, 0.19), (0.42, 0.3, 0.24)), m.casing(d)),
    "toilet": fixtures.toilet,
    "toilet paper": fixtures.toilet_paper,
    "towel": textiles.towel,
    "trash can": props.trash_can,
    "tv": props.tv,
    "tv stand": casework.tv_stand,
    "wardrobe": casework.wardrobe,
    "washing machine": fixtures.washing_machine,
    "water cooler": fixtures.water_cooler,
    "whiteboard": props.whiteboard,
}
REPAINTED = {
    "armchair",
    "chair",
    "couch",
    "stool",
    "ottoman",
    "bench",
    "bed",
    "table",
    "desk",
    "coffee table",
    "backpack",
    "bag",
    "person",
}
ORGANIC = {"plant", "person", "seated person"}  # artists do these far better than recipes
ANY_SIZE = (np.inf, np.inf, np.inf)


@dataclass(eq=False)
class Thing:
    """One labelled object. Its children are posed in its frame."""

    name: str
    shape: Shape
    position: tuple[float, float, float] = (0, 0, 0)
    yaw: float = 0.0
    children: list["Thing"] = field(default_factory=list)
    loose: bool = False  # stands apart from its parent, and is left out where there is no space
    resting: bool = False  # lies on its parent
    extents: list[np.ndarray] | None = None  # the boxes [2, 3] that it occupies, where its bounds will not do

    def attach(
        self, child: "Thing", x: float = 0, y: float = 0, z: float = 0, yaw: float = 0, *, loose: bool = False
    ) -> "Thing":
        child.position, child.yaw, child.loose = (x, y, z), yaw, loose
        self.children.append(child)
        return child


@dataclass(frozen=True)
class Stock:
    dice: Dice
    models: dict[str, list[Model]]
    mess: float = 1.0  # scales the amount of clutter

    def model(self, name: str, limit: tuple[float, float, float] = ANY_SIZE) -> Shape | None:
        """An artist's model no larger than `limit`; the more there are to choose from, the more often."""
        d = self.dice
        fitting = [model for model in self.models.get(name, []) if (np.ptp(model.vertices, axis=0) <= limit).all()]
        if not d.chance(min(0.7 if name in ORGANIC else 0.35, 0.04 * len(fitting))):
            return None
        return d.pick(*fitting).shape(d, name in REPAINTED and d.chance(0.7))

    def make(self, name: str, limit: tuple[float, float, float] = ANY_SIZE) -> Thing:
        return Thing(name, self.model(name, limit) or RECIPES[name](self.dice))
