"""A ray-traced room, photographed along a walk, and writers for the layouts that captures come in."""

import io
import json
import struct
import zipfile
import zlib
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from sceneseg.core.frame import Frame
from sceneseg.core.scan import Scan
from sceneseg.geometry.working import Preparation, prepare

IDENTITY = Frame(np.zeros(3), np.eye(3), 1.0)
GL = np.diag([1.0, -1, -1, 1])
WIDTH, HEIGHT, FOCAL = 128, 96, 100.0
MATRIX = np.array([[FOCAL, 0, 61.0], [0, FOCAL + 2, 49.0], [0, 0, 1]])
# Low and high corners; the first is the room itself.
BOXES = np.array(
    [
        [(0, 0, 0), (3.6, 3, 2.4)],
        [(0.0, 0.4, 0), (0.6, 1.4, 1.0)],
        [(2.7, 2.0, 0), (3.3, 2.7, 0.6)],
        [(1.4, 0.0, 0), (2.4, 0.5, 1.5)],
        [(0.7, 2.4, 0), (1.3, 3.0, 0.8)],
    ]
)
COLORS = np.array([(190, 190, 190), (210, 40, 40), (40, 40, 210), (40, 180, 40), (210, 200, 30)])


def paint(points, boxes):
    waves = sum(np.sin(points @ way) for way in ([7, 3, 5], [-4, 9, 2], [2, -5, 11]))
    return (COLORS[boxes] * (0.8 + 0.06 * waves[..., None])).astype(np.uint8)


def trace(pose, rays):
    """Depth, colour and box for `rays` [..., 3] in the camera, whose z is 1."""
    ways = rays @ pose[:3, :3].T + 1e-12
    crossings = (BOXES - pose[:3, 3]) / ways[..., None, None, :]
    enter, leave = crossings.min(-2).max(-1), crossings.max(-2).min(-1)
    hits = np.where((enter < leave) & (enter > 0), enter, np.inf)
    hits[..., 0] = leave[..., 0]
    depth, boxes = hits.min(-1), hits.argmin(-1)
    return depth, paint(pose[:3, 3] + depth[..., None] * ways, boxes), boxes


def pixel_rays(matrix=MATRIX, width=WIDTH, height=HEIGHT):
    return (
        np.dstack([*np.meshgrid(np.arange(width), np.arange(height)), np.ones((height, width))])
        @ np.linalg.inv(matrix).T
    )


def walk(count, roll=0.0):
    """Poses around the middle of the room, looking across it and down."""
    turns = 2 * np.pi * np.arange(count) / count
    poses = np.tile(np.eye(4), (count, 1, 1))
    angles = np.column_stack([turns, -2.0 + 0.1 * np.sin(5 * turns), np.full(count, roll)])
    poses[:, :3, :3] = Rotation.from_euler("ZXZ", angles).as_matrix()
    poses[:, :3, 3] = np.column_stack(
        [1.8 + 0.6 * np.sin(turns), 1.5 - 0.5 * np.cos(turns), 1.6 + 0.1 * np.cos(3 * turns)]
    )
    return poses


@dataclass(frozen=True)
class Shots:
    poses: np.ndarray
    colors: list
    depths: list | None  # metres

    def posed(self, poses):
        return replace(self, poses=poses)


@cache
def shots(count=12, roll=0.0):
    poses = walk(count, roll)
    depths, colors, _ = zip(*(trace(pose, pixel_rays()) for pose in poses), strict=True)
    return Shots(poses, list(colors), list(depths))


def distance_to_room(points):
    outside = np.maximum(BOXES[:, 0] - points[:, None], points[:, None] - BOXES[:, 1])
    return np.abs(np.linalg.norm(outside.clip(min=0), axis=2) + outside.max(2).clip(max=0))


@cache
def room_scan():
    """Every surface but the ceiling, and each point's box."""
    rng, points, boxes = np.random.default_rng(0), [], []
    for box, (low, high) in enumerate(BOXES):
        for axis, side in np.ndindex(3, 2):
            if (axis, side) != (2, int(box == 0)):
                face = rng.uniform(low, high, (int(np.delete(high - low, axis).prod() / 0.04**2), 3))
                face[:, axis] = (low, high)[side][axis]
                points.append(face)
                boxes.append(np.full(len(face), box))
    points, boxes = np.vstack(points), np.concatenate(boxes)
    apart = np.sort(distance_to_room(points), 1)[:, 1] > 1e-9
    return Scan(points[apart], paint(points, boxes)[apart]), boxes[apart]


@cache
def room_surface():
    """The working copy, and each working point's box."""
    scan, boxes = room_scan()
    working = prepare(scan, Preparation("z", "m", level=False, spacing=0.02))
    surface, rows = working.surface, working.rows
    owner = np.zeros(len(surface.xyz), int)
    owner[rows] = boxes
    return surface, owner


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".txt", ".csv"):
        np.savetxt(path, array, delimiter="," if path.suffix == ".csv" else " ")
    else:
        Image.fromarray(array).save(path, quality=95)


def stored(depth, divisor=1000):
    return (depth * divisor).round().astype(np.uint16)


def _images(taken, color, depth, divisor=1000):
    for index, image in enumerate(taken.colors):
        save(color(index), image)
        if taken.depths:
            save(depth(index), stored(taken.depths[index], divisor))


def _row(*values):
    return " ".join(str(value) for part in values for value in np.ravel(part))


def write_flat(folder, taken, divisor=1000):
    _images(taken, lambda i: folder / f"{i:05}.jpg", lambda i: folder / f"{i:05}.png", divisor)
    for index, pose in enumerate(taken.poses):
        save(folder / f"{index:05}.txt", pose)
    save(folder / "intrinsic.txt", np.pad(MATRIX, (0, 1)))
    return folder


def write_scannet(folder, taken):
    """Depth is smaller than colour, and sees a wider field."""
    small = np.array([[44.0, 0, 33], [0, 45, 23], [0, 0, 1]])
    for index, (pose, image) in enumerate(zip(taken.poses, taken.colors, strict=True)):
        save(folder / f"color/{index}.jpg", image)
        save(folder / f"depth/{index}.png", stored(trace(pose, pixel_rays(small, 64, 48))[0]))
        save(folder / f"pose/{index}.txt", pose)
    save(folder / "intrinsic/intrinsic_color.txt", np.pad(MATRIX, (0, 1)))
    save(folder / "intrinsic/intrinsic_depth.txt", np.pad(small, (0, 1)))
    return folder


def write_seven_scenes(folder, taken):
    _images(
        taken, lambda i: folder / f"seq-01/frame-{i:06}.color.png", lambda i: folder / f"seq-01/frame-{i:06}.depth.png"
    )
    for index, pose in enumerate(taken.poses):
        save(folder / f"seq-01/frame-{index:06}.pose.txt", pose)
    save(folder / "camera-intrinsics.txt", MATRIX)
    return folder


def write_redwood(folder, taken):
    _images(taken, lambda i: folder / f"color/{i:05}.jpg", lambda i: folder / f"depth/{i:05}.png")
    entries = ["\n".join([f"{i} {i} {i + 1}", *map(_row, pose)]) for i, pose in enumerate(taken.poses)]
    (folder / "trajectory.log").write_text("\n".join(entries))
    (folder / "camera_primesense.json").write_text(json.dumps({"intrinsic_matrix": MATRIX.T.ravel().tolist()}))
    return folder


def write_tum(folder, taken):
    _images(taken, lambda i: folder / f"rgb/{i}.png", lambda i: folder / f"depth/{i}.png", 5000)
    times = 1305031229 + np.arange(len(taken.poses))
    for name, delay in (("rgb", 0), ("depth", 0.012)):
        lines = [f"{time + delay:.6f} {name}/{index}.png" for index, time in enumerate(times)]
        (folder / f"{name}.txt").write_text("\n".join(["# timestamp filename", *lines]))
    track = [
        _row(time + delay, pose[:3, 3] + 9 * (delay > 0), Rotation.from_matrix(pose[:3, :3]).as_quat())
        for time, pose in zip(times, taken.poses, strict=True)
        for delay in (-0.004, 0.02)
    ]
    (folder / "groundtruth.txt").write_text("\n".join(["# timestamp tx ty tz qx qy qz qw", *track]))
    save(folder / "intrinsics.txt", MATRIX)
    return folder


def _pinhole(shift=0.0):
    return {"fx": MATRIX[0, 0], "fy": MATRIX[1, 1], "cx": MATRIX[0, 2] + shift, "cy": MATRIX[1, 2] + shift}


def write_replica(folder, taken):
    results = folder / "room0/results"
    _images(taken, lambda i: results / f"frame{i:06}.jpg", lambda i: results / f"depth{i:06}.png", 6553.5)
    save(folder / "room0/traj.txt", taken.poses.reshape(-1, 16))
    (folder / "cam_params.json").write_text(json.dumps({"camera": _pinhole() | {"w": WIDTH, "h": HEIGHT}}))
    return folder


def write_sens(folder, taken):
    matrices = np.array([np.pad(MATRIX, (0, 1)), np.eye(4)] * 2, "<f4").tobytes()
    sizes = struct.pack("<2i4IfQ", 2, 1, WIDTH, HEIGHT, WIDTH, HEIGHT, 1000, len(taken.poses))
    parts = [struct.pack("<IQ", 4, 6), b"sensor", matrices, sizes]
    for pose, image, depth in zip(taken.poses, taken.colors, taken.depths, strict=True):
        color, packed = jpeg(image), zlib.compress(stored(depth).tobytes())
        parts += [pose.astype("<f4").tobytes(), struct.pack("<4Q", 0, 0, len(color), len(packed)), color, packed]
    folder.mkdir(exist_ok=True)
    (folder / "scene0001_00.sens").write_bytes(b"".join(parts) + struct.pack("<Q", 0))
    return folder


def write_transforms(folder, taken, **extra):
    _images(taken, lambda i: folder / f"images/{i:03}.jpg", lambda i: folder / f"depths/{i:03}.png")
    frames = [
        {
            "file_path": f"./images/{i:03}.jpg",
            "depth_file_path": f"depths/{i:03}.png",
            "transform_matrix": pose.tolist(),
        }
        for i, pose in enumerate(taken.poses @ GL)
    ]
    lens = dict(zip(("fl_x", "fl_y", "cx", "cy"), _pinhole(0.5).values(), strict=True)) | {"w": WIDTH, "h": HEIGHT}
    (folder / "transforms.json").write_text(json.dumps(lens | extra | {"frames": frames[::-1]}))
    return folder


def _colmap_images(folder, taken):
    for index, (pose, image) in enumerate(zip(np.linalg.inv(taken.poses), taken.colors, strict=True)):
        save(folder / f"images/shot {index:03}.jpg", image)
        yield [*np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), 1), *pose[:3, 3]], f"shot {index:03}.jpg"


def write_colmap_text(folder, taken):
    lines = [
        f"{_row(index + 1, pose, 7)} {name}\n{'1.5 2.5 -1' * (index % 2)}"
        for index, (pose, name) in enumerate(_colmap_images(folder, taken))
    ]
    (folder / "sparse").mkdir()
    (folder / "sparse/images.txt").write_text("\n".join(["# Image list", *lines]) + "\n")
    (folder / "sparse/cameras.txt").write_text(f"# Cameras\n7 PINHOLE {_row(WIDTH, HEIGHT, *_pinhole(0.5).values())}\n")
    return folder


def write_colmap_binary(folder, taken):
    """A dense workspace, with depth maps."""
    parts = [struct.pack("<Q", len(taken.poses))]
    for place in ("sparse/0", "stereo/depth_maps"):
        (folder / place).mkdir(parents=True)
    for index, (pose, name) in enumerate(_colmap_images(folder, taken)):
        parts += [struct.pack("<i7di", index, *pose, 7), name.encode(), b"\0", struct.pack("<Qddq", 1, 1, 2, -1)]
        values = f"{WIDTH}&{HEIGHT}&1&".encode() + taken.depths[index].astype("<f4").tobytes()
        (folder / f"stereo/depth_maps/{name}.geometric.bin").write_bytes(values)
    (folder / "sparse/0/images.bin").write_bytes(b"".join(parts))
    (folder / "sparse/0/cameras.bin").write_bytes(
        struct.pack("<QiiQQ4d", 1, 7, 1, WIDTH, HEIGHT, *_pinhole(0.5).values())
    )
    return folder


def _phone_depth(depth_path, confidence_path, depth, sure):
    """The top rows are guesses, and are marked so."""
    depth, confidence = stored(depth), np.full(depth.shape, sure, np.uint8)
    depth[:6], confidence[:6] = 4999, 0
    save(depth_path, depth)
    save(confidence_path, confidence)


def write_stray(folder, taken):
    import av

    save(folder / "camera_matrix.csv", MATRIX)
    rows = ["timestamp, frame, x, y, z, qx, qy, qz, qw"]
    with av.open(str(folder / "rgb.mp4"), "w") as video:
        stream = video.add_stream("libx264", 30, options={"crf": "10", "g": "5"})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for index, (pose, image, depth) in enumerate(zip(taken.poses, taken.colors, taken.depths, strict=True)):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
            _phone_depth(folder / f"depth/{index:06}.png", folder / f"confidence/{index:06}.png", depth, 2)
            values = _row(index / 30, f"{index:06}", pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat())
            rows.append(values.replace(" ", ", "))
        video.mux(stream.encode())
    (folder / "odometry.csv").write_text("\n".join(rows))
    return folder


def write_polycam(folder, taken):
    keyframes = folder / "keyframes"
    for index, (pose, image, depth) in enumerate(zip(taken.poses @ GL, taken.colors, taken.depths, strict=True)):
        name = 99_995 + index
        save(keyframes / f"corrected_images/{name}.jpg", image)
        _phone_depth(keyframes / f"depth/{name}.png", keyframes / f"confidence/{name}.png", depth, 255)
        for prefix, drift in (("", 0.5), ("corrected_", 0)):
            entries = {f"t_{i}{j}": pose[i, j] + drift * (j == 3) for i, j in np.ndindex(3, 4)}
            (keyframes / f"{prefix}cameras").mkdir(exist_ok=True)
            camera = _pinhole() | entries | {"width": WIDTH, "height": HEIGHT}
            (keyframes / f"{prefix}cameras/{name}.json").write_text(json.dumps(camera))
    return folder


def write_scanner_app(folder, taken):
    for index, (pose, image, depth) in enumerate(zip(taken.poses @ GL, taken.colors, taken.depths, strict=True)):
        save(folder / f"frame_{index:05}.jpg", image)
        _phone_depth(folder / f"depth_{index:05}.png", folder / f"conf_{index:05}.png", depth, 2)
        camera = {"cameraPoseARFrame": pose.ravel().tolist(), "intrinsics": MATRIX.ravel().tolist()}
        (folder / f"frame_{index:05}.json").write_text(json.dumps(camera))
    return folder


def _record3d_metadata(taken):
    poses = [[*Rotation.from_matrix(pose[:3, :3]).as_quat(), *pose[:3, 3]] for pose in taken.poses @ GL]
    height, width = taken.colors[0].shape[:2]
    return json.dumps({"w": width, "h": height, "K": MATRIX.T.ravel().tolist(), "poses": poses})


def write_record3d(folder, taken):
    import lzfse

    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / "room.r3d", "w") as archive:
        archive.writestr("metadata", _record3d_metadata(taken))
        for index, (image, depth) in enumerate(zip(taken.colors, taken.depths, strict=True)):
            depth, confidence = depth.astype("<f4"), np.full(depth.shape, 2, np.uint8)
            depth[:3], depth[3:6], confidence[3:6] = np.nan, 4.9, 0
            archive.writestr(f"rgbd/{index}.jpg", jpeg(image))
            archive.writestr(f"rgbd/{index}.depth", lzfse.compress(depth.tobytes()))
            archive.writestr(f"rgbd/{index}.conf", lzfse.compress(confidence.tobytes()))
    return folder / "room.r3d"


def write_record3d_exr(folder, taken):
    import OpenEXR

    (folder / "depth").mkdir(parents=True)
    for index, (image, depth) in enumerate(zip(taken.colors, taken.depths, strict=True)):
        save(folder / f"rgb/{index}.jpg", image)
        OpenEXR.File({}, {"R": depth.astype(np.float32)}).write(str(folder / f"depth/{index}.exr"))
    (folder / "metadata.json").write_text(_record3d_metadata(taken))
    return folder


def write_arkitscenes(folder, taken):
    """As in the 3DOD download. The files' times are rounded, not all in the same way."""
    frames, track = folder / "4100/4100_frames", []
    (frames / "lowres_wide_intrinsics").mkdir(parents=True)
    for index, (pose, image) in enumerate(zip(np.linalg.inv(taken.poses), taken.colors, strict=True)):
        time = 99.5124 + index / 10
        name = f"4100_{time:.3f}.png"
        save(frames / "lowres_wide" / name, image)
        _phone_depth(frames / "lowres_depth" / name, frames / "confidence" / name, taken.depths[index], 2)
        lens = _row(*image.shape[1::-1], *_pinhole().values())
        (frames / f"lowres_wide_intrinsics/4100_{time + 0.001:.3f}.pincam").write_text(lens)
        track.append(_row(time, Rotation.from_matrix(pose[:3, :3]).as_rotvec(), pose[:3, 3]))
    (frames / "lowres_wide.traj").write_text("\n".join(track))
    return folder


def jpeg(image):
    Image.fromarray(image).save(buffer := io.BytesIO(), "JPEG", quality=95)
    return buffer.getvalue()


def zipped(folder, path):
    """As a phone shares it: inside a folder, beside macOS's copies of its attributes."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(file for file in folder.rglob("*") if file.is_file()):
            archive.write(file, f"My room/{file.relative_to(folder)}")
            archive.writestr(f"__MACOSX/My room/._{file.relative_to(folder)}", b"attributes")
    return path


def save_e57(path, scan, images):
    """`images` holds each one's projection, pose, pixels and other values."""
    import pye57
    from pye57 import libe57

    def structure(values):
        node = libe57.StructureNode(file.image_file)
        for name, value in values.items():
            kind = libe57.IntegerNode if isinstance(value, int) else libe57.FloatNode
            node.set(name, structure(value) if isinstance(value, dict) else kind(file.image_file, value))
        return node

    names = ["cartesianX", "cartesianY", "cartesianZ", "colorRed", "colorGreen", "colorBlue"]
    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw(dict(zip(names, [*scan.points.T, *scan.colors.T], strict=True)))
        for projection, pose, image, values in images:
            turn, shift = Rotation.from_matrix(pose[:3, :3]).as_quat(), pose[:3, 3]
            placed = {
                "rotation": dict(zip("xyzw", turn, strict=True)),
                "translation": dict(zip("xyz", shift, strict=True)),
            }
            entry, data = structure({"pose": placed}), np.frombuffer(jpeg(image), np.uint8).copy()
            file.root["images2D"].append(entry)
            entry.set(
                f"{projection}Representation",
                node := structure(values | {"imageWidth": image.shape[1], "imageHeight": image.shape[0]}),
            )
            node.set("jpegImage", blob := libe57.BlobNode(file.image_file, len(data)))
            blob.write(data, 0, len(data))
    return path


WRITERS = {name.removeprefix("write_"): writer for name, writer in list(globals().items()) if name.startswith("write_")}
