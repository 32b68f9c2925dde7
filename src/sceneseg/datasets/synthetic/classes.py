"""The classes of generated rooms. The shipped weights depend on this order, so new ones go last."""

from sceneseg.core.vocabulary import STUFF

CLASSES = (
    *STUFF,
    *("cabinet", "bed", "chair", "couch", "table", "door", "window", "bookshelf", "picture", "counter", "desk"),
    *("curtain", "refrigerator", "shower curtain", "toilet", "sink", "bathtub", "office chair", "armchair", "stool"),
    *("ottoman", "bench", "coffee table", "end table", "nightstand", "dresser", "wardrobe", "shelf"),
    *("kitchen cabinet", "file cabinet", "bathroom vanity", "tv stand", "doorframe", "monitor", "tv", "keyboard"),
    *("laptop", "computer tower", "printer", "copier", "telephone", "lamp", "pillow", "blanket", "towel", "clothes"),
    *("backpack", "bag", "suitcase", "shoe", "box", "storage bin", "trash can", "laundry basket", "book", "plant"),
    *("mirror", "whiteboard", "bulletin board", "radiator", "blinds", "microwave", "stove", "oven", "range hood"),
    *("dishwasher", "washing machine", "coffee maker", "toaster", "bottle", "cup", "bowl", "toilet paper"),
    *("paper towel roll", "paper towel dispenser", "soap dispenser", "tissue box", "piano", "bicycle", "guitar"),
    *("fan", "clock", "speaker", "column", "shower", "bathroom stall", "fireplace", "water cooler", "ceiling light"),
    *("ladder", "cart", "stairs", "rail", "mat", "fire extinguisher", "object"),
    *("beam", "pipe", "duct", "tank", "railing", "machine", "vent", "air conditioner", "rug", "person"),
    *("light switch", "power outlet", "sign", "projector screen", "paper", "plate", "kettle", "vase", "bucket"),
    *("stuffed animal", "ball", "vacuum cleaner", "dish rack"),
)

# For each class that was added after release 0.1, the older one that looks most like it.
RESEMBLES = {
    **dict.fromkeys(("beam", "pipe", "duct"), "column"),
    **dict.fromkeys(("light switch", "power outlet", "sign", "vent"), "picture"),
    **dict.fromkeys(("kettle", "vase", "stuffed animal", "ball", "vacuum cleaner", "dish rack"), "object"),
    **dict.fromkeys(("tank", "bucket"), "trash can"),
    "railing": "rail",
    "machine": "copier",
    "air conditioner": "range hood",
    "rug": "mat",
    "person": "clothes",
    "projector screen": "whiteboard",
    "paper": "book",
    "plate": "bowl",
}
