"""Builds the furniture pack from Sweet Home 3D's model libraries (Debian's `sweethome3d-furniture`).

python -m sceneseg.datasets.synthetic.build_assets /usr/share/sweethome3d/furniture furniture.npz
"""

import io
import json
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from PIL import Image

from sceneseg.datasets.synthetic.assets import FORMAT_VERSION

LICENCES = {
    "BlendSwap-CC-0": "CC0 1.0",
    "BlendSwap-CC-BY": "CC BY 3.0",
    "KatorLegaz": "CC BY 3.0 US",
    "Reallusion": "CC BY 3.0 US",
    "Scopia": "CC BY 3.0",
}
SEATED_HEIGHT = 1.1  # metres
TEXTURE_SIDE = 32  # pixels: about the detail that a decimated model can hold
FACE_SAMPLES = np.array([(2, 2, 2), (4, 1, 1), (1, 4, 1), (1, 1, 4)]) / 6  # barycentric
RESTRICTED = re.compile(r"marked as fan ?art|licenses/by-(nc|sa|nd)", re.IGNORECASE)

# Our class, and a pattern for the catalogue's titles.
TITLES = {
    "armchair": "(modern |winchester )?armchair",
    "chair": "(oak |osaka |plastic |folding )?chair( with cushion)?|class seat|child(ren)? chair",
    "stool": "stool|bar stool|bar chair",
    "couch": "(corner |clear |burlap |winchester )?sofa( . seats)?|(futon )?couch|convertible sofa bz",
    "ottoman": "puff",
    "bench": "(piano )?bench",
    "bed": "(iron |bunk |child |captain's |day |mezzanine |hospital |baby )?bed"
    "|crib|futon|air mattress|opened convertible sofa bz",
    "nightstand": "bedside table",
    "table": "(oak |glass |children |round |black |folding |technical |bar |pool |football |wooden (alder |teak )?)?"
    "table( with tablecloth| on trestles)?|table tennis",
    "coffee table": "coffee table",
    "desk": "(wooden )?desk( table)?|workbench|dressing table",
    "bookshelf": "(full )?bookcase",
    "shelf": "(vertical )?shelves",
    "wardrobe": "wardrobe",
    "cabinet": "cupboard|(glass door|high|drawers) cabinet|locked locker"
    "|chest|trunck|changing table|contemporary living room",
    "dresser": "dresser with drawers",
    "file cabinet": "filing cabinet",
    "tv stand": "tv stand|television cabinet",
    "tv": "tv|tv 16:9",
    "monitor": "apple imac .*",
    "laptop": "laptop|apple ibook",
    "printer": "inkjet printer.*",
    "telephone": "(wireless )?phone",
    "speaker": "speaker",
    "lamp": "(desk |little |pedestal vase )?lamp",
    "ceiling light": "hanging light|pendant lamp|chandelier lamp|ceiling lamp|fluorescent (light|strip)|track lights",
    "plant": "(little |decorative |indoor |spider |succulent )?plant|spathiphyllum|yucca|ficus|bamboo|orchids|flowers"
    "|tulips|white lily|bonsai tree|cactus|christmas tree",
    "refrigerator": "refrigerator|(large )?fridge|chest freezer",
    "stove": "(large )?stove",
    "microwave": "microwave|small oven",
    "coffee maker": "coffee (brewer|maker|machine)",
    "toaster": "toaster",
    "washing machine": "(clothes )?washing machine|dryer machine",
    "toilet": "toilets unit|bidet",
    "bathtub": "bath|island bath|corner bathtub",
    "radiator": "radiator",
    "piano": "(grand|upright) piano",
    "guitar": "electric guitar",
    "fan": "(table|rigged) fan",
    "backpack": "backpack",
    "bag": "handbag|briefcase",
    "suitcase": "suitcase",
    "shoe": "slippers|sneakers|woman shoes|mocassin",
    "box": "(open )?cardboard box|crate|gift",
    "trash can": "dustbin|bullet trash can|recycling bin",
    "laundry basket": "clothes basket",
    "clothes": "hanging clothes|suit|jacket|dress",
    "water cooler": "water cooler",
    "fireplace": "fireplace",
    "ladder": "(small )?step ladder",
    "fire extinguisher": "extinguisher",
    "person": "(holding |mannequin )?(fe)?male|boy|girl",
    "seated person": "sitting (fe)?male",
    "stuffed animal": "teddy bear|doll|rabbit",
    "ball": "basketball|soccer ball",
    "bottle": "(beer |wine |yogurt |baby )bottle|milk|soap|oil servers",
    "cup": "(coffee |plastic )?cup|coffee mug|beer glass",
    "bowl": "bowl( with (fruits|salad))?|apples",
    "plate": "(oval )?plate|plate, glass(es)? and cutlery|tray|sushi tray",
    "kettle": "espresso kettle|teapot|boiler|coffee press",
    "vase": "vase|old jar|pottery",
    "book": "book|newspaper",
    "paper towel roll": "paper towel holder",
    "tank": "electric water heater|barrel",
    "machine": "furnace|flipper|treadmill",
    "air conditioner": "air conditioning - internal unit",
    "railing": "iron railing",
    "shower": "shower stall",
    "object": "rocking horse|mixer|knife stand|headphones|umbrella|aquarium|biplane|toy train|xylophone|chessboard"
    "|car model|cooker|sandwich maker|spice tower|squeezer|mp3 (base|station)|reflex camera|joystick|penbox|cone|drill"
    "|potty|cap|calendar|frame .*|wood logs|punching ball|chopping board|bread|japanese lantern"
    "|blender|large pan|radio|safe|bread box"
    "|kitchen scale|utensils pot|indoor bike|wheelchair|letter tray"
    "|mini stereo|stereo amplifier|broom|clothes horse|shopping basket|video projector|helmet|hat|playstation"
    "|deep fryer|toilet brush|dvd player|doll house|abdominal bench|camping lamp|baby high chair",
}


# Models whose titles mislead; None leaves one out.
EXCEPTIONS = {
    **dict.fromkeys(("Blend Swap CC-0#bookcase", "Scopia#dining_room", "Scopia#office_furniture1"), "cabinet"),
    **dict.fromkeys(("Kator Legaz#office-chair", "Scopia#office_chair", "Scopia#kids_desk_chair"), "office chair"),
    **dict.fromkeys(("Blend Swap CC-0#lamp2", "Blend Swap CC-0#stove", "Scopia#apple_pc", "Kator Legaz#chair-ottoman")),
    **dict.fromkeys(("Blend Swap CC-BY#bathroomRadiator", "Blend Swap CC-BY#radiatorAndTowels")),
    "Blend Swap CC-0#armchair": "chair",
    "Scopia#living_room_table": "coffee table",
}


def catalogue(archive: ZipFile) -> list[dict[str, str]]:
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    text = archive.read("PluginFurnitureCatalog.properties").decode("latin-1")
    for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*?)\r?$", text, re.MULTILINE):
        entries[number][key] = value.encode("latin-1").decode("unicode_escape")
    return list(entries.values())


def read_materials(archive: ZipFile, path: str) -> dict[str, np.ndarray]:
    """Each material as a small image [H, W, 3] from 0 to 1: its blurred texture, or one pixel of its colour."""
    images, name, files = dict[str, np.ndarray](), "", set(archive.namelist())
    for line in archive.read(path).decode("latin-1").splitlines() if path in files else []:
        key, _, value = line.strip().partition(" ")
        texture = posixpath.join(posixpath.dirname(path), value.strip())
        if key == "newmtl":
            name = value.strip()
        elif key == "Kd":
            images.setdefault(name, np.array(value.split()[:3], float).reshape(1, 1, 3))
        elif key == "map_Kd" and texture in files:
            image = Image.open(io.BytesIO(archive.read(texture))).convert("RGB")
            images[name] = np.asarray(image.resize((TEXTURE_SIDE, TEXTURE_SIDE), Image.Resampling.BOX)) / 255
    return images


def read_model(archive: ZipFile, path: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """An OBJ file's vertices, triangles, and each triangle's colour and material number."""
    vertices, places, faces, names, name = [], [["0", "0"]], [], [], ""
    images: dict[str, np.ndarray] = {}
    for line in archive.read(path).decode("latin-1").replace("\\\n", " ").splitlines():
        if line.startswith("v "):
            vertices.append(line.split()[1:4])
        elif line.startswith("vt "):
            places.append(line.split()[1:3])
        elif line.startswith("f "):
            pairs = [[int(number or 0) for number in f"{word}/".split("/")[:2]] for word in line.split()[1:]]
            corners = [(v - 1 if v > 0 else len(vertices) + v, t if t >= 0 else len(places) + t) for v, t in pairs]
            faces += [(corners[0], corners[i], corners[i + 1]) for i in range(1, len(corners) - 1)]
            names += [name] * (len(corners) - 2)
        elif line.startswith("usemtl"):
            name = line[6:].strip()
        elif line.startswith("mtllib"):
            images |= read_materials(archive, posixpath.join(posixpath.dirname(path), line[6:].strip()))
    used, parts = np.unique(names, return_inverse=True)
    indices, colors = np.array(faces), np.empty((len(faces), 3))
    samples = FACE_SAMPLES @ np.nan_to_num(np.array(places, float))[indices[..., 1]] % 1  # [F, samples, 2]
    for part, material in enumerate(used):
        image = images.get(material, np.full((1, 1, 3), 0.7))[::-1]  # v counts from the bottom
        columns, rows = (samples[parts == part] * len(image)).astype(int).clip(0, len(image) - 1).T
        colors[parts == part] = image[rows, columns].mean(0)
    return np.array(vertices, float), indices[..., 0], colors, parts


def stand_upright(vertices: np.ndarray, entry: dict[str, str]) -> np.ndarray:
    """Metres, z up, facing +y, standing on the origin. The catalogue's models are y up and face +z."""
    rotation = np.array(entry.get("modelRotation", "1 0 0 0 1 0 0 0 1").split(), float).reshape(3, 3)
    vertices = (vertices @ rotation.T)[:, [0, 2, 1]] * (-1, 1, 1)
    size = np.array([float(entry[key]) for key in ("width", "depth", "height")]) / 100
    return ((vertices - vertices.min(0)) / np.ptp(vertices, axis=0) - (0.5, 0.5, 0)) * size


def decimate(vertices: np.ndarray, faces: np.ndarray, budget: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge vertices on ever coarser grids until `budget` triangles remain. Also returns the kept triangles' rows."""
    cell = 0.008
    while True:
        _, cluster = np.unique(np.floor(vertices / cell + 0.5).astype(int) @ (1 << 40, 1 << 20, 1), return_inverse=True)
        merged = np.sort(cluster[faces], axis=1)
        rows = np.flatnonzero((merged[:, 0] < merged[:, 1]) & (merged[:, 1] < merged[:, 2]))
        rows = rows[np.unique(merged[rows] @ (1 << 40, 1 << 20, 1), return_index=True)[1]]
        if len(rows) <= budget:
            break
        cell *= 1.2
    means = np.stack([np.bincount(cluster, axis) for axis in vertices.T], 1) / np.bincount(cluster)[:, None]
    used, renumbered = np.unique(merged[rows], return_inverse=True)
    return means[used], renumbered.reshape(-1, 3), rows


def usable_models(folder: Path) -> Iterator[tuple[dict[str, str], np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """Each indoor model's credit, vertices and triangles, and the triangles' colours and material numbers."""
    for library, licence in LICENCES.items():
        with ZipFile(folder / f"{library}.sh3f") as archive:
            for entry in catalogue(archive):
                names = (name for name, pattern in TITLES.items() if re.fullmatch(pattern, entry["name"].lower()))
                kind = EXCEPTIONS.get(entry["id"], next(names, None))
                if not kind or entry["category"] == "Exterior":
                    continue
                path = entry["model"].lstrip("/")
                home = posixpath.dirname(path) + "/"
                terms = [name for name in archive.namelist() if name.startswith(home) and "licen" in name.lower()]
                if any(RESTRICTED.search(archive.read(name).decode("latin-1")) for name in terms):
                    continue
                vertices, faces, colors, parts = read_model(archive, path)
                vertices = stand_upright(vertices, entry)
                if kind == "seated person" and vertices[:, 2].max() < SEATED_HEIGHT:
                    kind = "person"  # on the floor, not on a chair
                vertices, faces, rows = decimate(vertices, faces, 3000 if np.ptp(vertices) > 0.8 else 1200)
                credit = {"id": entry["id"], "title": entry["name"], "author": entry["creator"], "licence": licence}
                yield {"class": kind, **credit}, vertices, faces, colors[rows], parts[rows]


def build_pack(folder: Path, target: Path) -> None:
    credits, vertices, faces, colors, parts = zip(*usable_models(folder), strict=True)
    np.savez_compressed(
        target,
        format_version=FORMAT_VERSION,
        credits=np.frombuffer(json.dumps(credits).encode(), np.uint8),
        vertex_counts=[len(part) for part in vertices],
        face_counts=[len(part) for part in faces],
        millimetres=np.round(np.concatenate(vertices).T * 1000).astype(np.int16, order="C"),
        faces=np.concatenate(faces).T.astype(np.uint16, order="C"),
        colors=np.round(np.concatenate(colors).clip(0, 1) * 51).astype(np.uint8) * 5,  # few levels compress well
        parts=np.concatenate(parts).astype(np.uint16),
    )


if __name__ == "__main__":
    build_pack(Path(sys.argv[1]), Path(sys.argv[2]))
