"""Writes a motion as each tracker and tool would. The joint orders are restated here, from their docs."""

import json
import warnings

import numpy as np

from streamstyle.formats.options import ReadOptions
from streamstyle.pose.joints import JOINT_NAMES

FPS = 25.0
SIZE = (1920, 1080)


def layout(text, count):
    names = [{"l": "left", "r": "right"}[w[0]] + w[1:] if w[1:2] == "_" else w for w in text.split()]
    return names + ["-"] * (count - len(names))


COCO = (
    "head - - - - l_shoulder r_shoulder l_elbow r_elbow l_wrist r_wrist "
    "l_hip r_hip l_knee r_knee l_ankle r_ankle"
)
OPENPOSE_ARMS = "head neck r_shoulder r_elbow r_wrist l_shoulder l_elbow l_wrist"
LEGS = "r_hip r_knee r_ankle l_hip l_knee l_ankle"
KINECT = (
    "pelvis spine neck head l_shoulder l_elbow l_wrist l_wrist+ r_shoulder r_elbow r_wrist r_wrist+ "
    "l_hip l_knee l_ankle l_ankle+ r_hip r_knee r_ankle r_ankle+"
)
LAYOUTS = {
    "coco17": layout(COCO, 17),
    "coco18": layout(f"{OPENPOSE_ARMS} {LEGS}", 18),
    "body25": layout(f"{OPENPOSE_ARMS} pelvis {LEGS}", 25),
    "body25b": layout(f"{COCO} neck", 25),
    "halpe26": layout(f"{COCO} - neck pelvis", 26),
    "halpe136": layout(COCO, 136),
    "wholebody133": layout(COCO, 133),
    "h36m17": layout(
        f"pelvis {LEGS} spine neck - head l_shoulder l_elbow l_wrist r_shoulder r_elbow r_wrist", 17
    ),
    "mediapipe33": layout(
        "head - - - - - - - - - - l_shoulder r_shoulder l_elbow r_elbow l_wrist r_wrist - - - - - - "
        "l_hip r_hip l_knee r_knee l_ankle r_ankle",
        33,
    ),
    "kinect1": layout(KINECT, 20),
    "kinect2": layout(KINECT, 25),
    "azure32": layout(
        "pelvis spine spine neck - l_shoulder l_elbow l_wrist - - - - r_shoulder r_elbow r_wrist - - - "
        "l_hip l_knee l_ankle - r_hip r_knee r_ankle - head",
        32,
    ),
    "zed34": layout(
        "pelvis spine spine neck - l_shoulder l_elbow l_wrist - - - - r_shoulder r_elbow r_wrist - - - "
        "l_hip l_knee l_ankle - r_hip r_knee r_ankle - head",
        34,
    ),
    "zed38": layout(f"pelvis spine spine spine neck head - - {COCO.removeprefix('head ')}", 38),
}


def stick_walker(seconds=2.0):
    """(frames, 13, 3): an adult who walks along +z, with knees that bend forward."""
    t = np.arange(round(seconds * FPS)) / FPS
    joints = np.zeros((len(t), 13, 3))
    joints[:, 0] = 0.01, 1.62, 0.04
    for side, sign in enumerate((1, -1)):
        swing = sign * 0.4 * np.sin(2 * np.pi * t / 1.1)
        for first, x, y, length, angles in (
            (1, 0.18, 1.42, 0.27, (-swing, 0.4 - swing)),
            (7, 0.1, 0.92, 0.42, (swing + 0.15, swing - 0.3)),
        ):
            joints[:, first + side] = sign * x, y, 0
            for at, angle in zip((first + side, first + side + 2), angles, strict=True):
                joints[:, at + 2] = joints[:, at] + length * np.c_[0 * t, -np.cos(angle), np.sin(angle)]
    return joints + np.c_[0 * t + 0.5, 0 * t, 1.2 * t + 1][:, None]


def spread(joints, skeleton):
    """Our joints in a tracker's order. Its other points lie near their true places, but never on ours."""
    places = dict(zip(JOINT_NAMES, joints.transpose(1, 0, 2), strict=True))
    neck, pelvis = joints[:, 1:3].mean(axis=1), joints[:, 7:9].mean(axis=1)
    places |= {f"{name}+": place + 0.1 * (pelvis - neck) for name, place in places.items()}
    places |= {"neck": neck, "pelvis": pelvis, "spine": (neck + pelvis) / 2}
    face = [joints[:, 0] + (0.05 + at / 2000) * (neck - pelvis) for at in range(136)]
    return np.stack([places.get(name, face[at]) for at, name in enumerate(LAYOUTS[skeleton])], axis=1)


def scored(points, score=1.0):
    return np.concatenate([points, np.full_like(points[..., :1], score)], axis=-1)


def table(path, header, rows, delimiter=","):
    path.write_text("".join(delimiter.join(map(str, row)) + "\n" for row in [*filter(None, [header]), *rows]))


def lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def timed(points, scale=1):
    return [[at * scale / FPS, *row] for at, row in enumerate(points.reshape(len(points), -1).tolist())]


def columns(names, axes, form="{}_{}"):
    return [form.format(name, axis) for name in names for axis in axes]


# Each writer takes a path without a suffix, and returns the options that its format needs.


def npz(path, joints):
    with path.open("wb") as file:
        np.savez(file, joints=joints[:, ::-1], names=JOINT_NAMES[::-1], fps=FPS)
    return ReadOptions()


def openpose(path, joints, skeleton="body25"):
    path.mkdir()
    for at, points in enumerate(scored(spread(joints, skeleton))):
        people = [{"person_id": [-1], "pose_keypoints_2d": points.ravel().tolist(), "pose_keypoints_3d": []}]
        (path / f"cam2_{at}_keypoints.json").write_text(json.dumps({"version": 1.3, "people": people}))
    return ReadOptions(fps=FPS)


def alphapose(path, joints):
    records = [
        {"image_id": f"{at}.jpg", "keypoints": points.ravel().tolist(), "score": 2.9, "idx": [0.0]}
        for at, points in enumerate(scored(spread(joints, "halpe26")))
    ]
    path.write_text(json.dumps(sorted(records, key=lambda record: record["image_id"])))
    return ReadOptions(fps=FPS)


def mmpose_frames(points, first):
    return [
        {"frame_id": first + at, "instances": [{"keypoints": row, "keypoint_scores": [1.0] * len(row)}]}
        for at, row in enumerate(points.tolist())
    ]


def mmpose(path, joints):
    meta = {"keypoint_id2name": dict(enumerate(LAYOUTS["wholebody133"]))}
    frames = mmpose_frames(spread(joints, "wholebody133"), 1)
    path.write_text(json.dumps({"meta_info": meta, "instance_info": frames}, indent="\t"))
    return ReadOptions(fps=FPS)


def mmpose_bare(path, joints):
    path.write_text(json.dumps(mmpose_frames(spread(joints, "h36m17"), 0)))
    return ReadOptions(fps=FPS)


def ultralytics(path, joints):
    path.mkdir()
    for at, points in enumerate(scored(spread(joints, "coco17") / SIZE)):
        table(path / f"walk_{at + 1}.txt", None, [[0, 0.5, 0.5, 0.2, 0.6, *points.ravel(), 0.91, 4]], " ")
    return ReadOptions(fps=FPS, size=SIZE)


def ultralytics_json(path, joints):
    frames = spread(joints, "coco17").transpose(0, 2, 1).tolist()
    lines(path, [[{"name": "person", "keypoints": {"x": x, "y": y, "visible": [1] * 17}}] for x, y in frames])
    return ReadOptions(fps=FPS)


def mediapipe_points(joints):
    points = spread(joints, "mediapipe33") / SIZE
    return np.dstack([points, np.broadcast_to(np.sin(np.arange(33)) / 3, points.shape[:2])])


def mediapipe_wide(path, joints):
    rows = scored(mediapipe_points(joints)).reshape(len(joints), -1).tolist()
    header = columns(range(1, 34), "xyzv", "{1}{0}")
    table(path, ["class", *header], [["walk", *row] for row in rows])
    return ReadOptions(fps=FPS, size=SIZE)


def mediapipe_long(path, joints):
    frames = enumerate(scored(mediapipe_points(joints)).tolist())
    rows = [[at, at * 1000 / FPS, mark, *point] for at, frame in frames for mark, point in enumerate(frame)]
    table(path, ["frame", "timestamp_ms", "landmark_id", "x", "y", "z", "visibility"], rows)
    return ReadOptions(size=SIZE)


def mediapipe_json(path, joints):
    frames = mediapipe_points(joints).tolist()
    marks = [[dict(zip("xyz", point, strict=True)) for point in frame] for frame in frames]
    path.write_text(
        json.dumps(
            {"fps": FPS, "width": SIZE[0], "height": SIZE[1], "frames": [{"landmarks": row} for row in marks]}
        )
    )
    return ReadOptions()


def named_wide(path, joints):
    names = [name.replace("_", " ").title() for name in JOINT_NAMES]
    table(path, ["Time (s)", *columns(names, "XYZ"[: joints.shape[2]], "{} {}")], timed(joints))
    return ReadOptions()


def named_long(path, joints):
    rows = [
        [name, at / FPS, "Ann", *frame[j]]
        for j, name in enumerate(JOINT_NAMES)
        for at, frame in enumerate(joints)
    ]
    table(path, ["joint", "time", "person", *"xyz"[: joints.shape[2]]], rows)
    return ReadOptions()


def deeplabcut(path, joints):
    rows = [[at, *row] for at, row in enumerate(scored(joints).reshape(len(joints), -1).tolist())]
    header = [["bodyparts", *np.repeat(JOINT_NAMES, 3)], ["coords", *["x", "y", "likelihood"] * 13]]
    table(path, ["scorer", *["DLC_resnet50"] * 39], header + rows)
    return ReadOptions(fps=FPS)


def frame_lines(path, joints):
    frames = enumerate((spread(joints, "coco18") / SIZE).tolist())
    records = [
        {"v": 1, "t": at / FPS, "skeleton": "coco18", "joints": [row], "size": SIZE} for at, row in frames
    ]
    lines(path, [{"v": 1, "t": -1, "skeleton": "coco18", "joints": []}, *records, {"v": 1, "end": True}])
    return ReadOptions()


def movenet_lines(path, joints):
    frames = [
        [{"name": name, "x": x, "y": y, "score": 1} for name, (x, y) in zip(JOINT_NAMES, frame, strict=True)]
        for frame in joints.tolist()
    ]
    lines(
        path, [{"timestamp": at * 1000 / FPS, "poses": [{"keypoints": row}]} for at, row in enumerate(frames)]
    )
    return ReadOptions()


def flat_lines(path, joints):
    lines(path, [dict(zip(["t", *columns(JOINT_NAMES, "xy")], row, strict=True)) for row in timed(joints)])
    return ReadOptions()


def recording(path, joints):
    from streamstyle.formats.recording import RecordingWriter
    from streamstyle.messages import Frame

    writer = RecordingWriter(path)
    writer.write([("door", Frame.of(at / FPS, frame, JOINT_NAMES)) for at, frame in enumerate(joints)])
    writer.close()
    return ReadOptions()


def kinect_text(path, joints):
    names = ["-".join(reversed(name.title().split("_"))) for name in JOINT_NAMES]
    names += ["Shoulder-Center", "Spine", "Hip-centro", "Hand-Left", "Hand-Right", "Foot-Left", "Foot-Right"]
    frames = np.concatenate([joints, joints[:, :7] + 0.1], axis=1)
    table(
        path,
        None,
        [[name, *point] for frame in frames for name, point in zip(names, frame, strict=True)],
        ";",
    )
    return ReadOptions(fps=FPS)


def z_up(points):
    return points[..., [0, 2, 1]] * [1, -1, 1]


def kinect_numbered(path, joints):
    points = z_up(spread(joints, "kinect2"))
    table(path, None, timed(np.dstack([np.tile(np.arange(25), (len(points), 1)), points])), "\t")
    return ReadOptions()


def kinect_wide(path, joints):
    names = ["JointType_" + "".join(reversed(name.title().split("_"))) for name in JOINT_NAMES]
    header = [["", *(cell for name in names for cell in (name, "", ""))], ["Timestamp", *"XYZ" * 13]]
    table(path, None, header + timed(joints, 1e7))
    return ReadOptions()


def mediapipe_world(path, joints):
    points = spread(joints - joints[:, 7:9].mean(axis=1, keepdims=True), "mediapipe33") * [1, -1, -1]
    table(path, ["t", *columns(range(33), ["x", "y", "z", "visibility"], "L{}_{}")], timed(scored(points)))
    return ReadOptions()


SHORT_NAMES = ["Head", *(name[0].upper() + name.split("_")[1].title() for name in JOINT_NAMES[1:])]


def plug_in_gait(joints):
    """Markers on either side of each joint, and on a level pelvis 0.24 wide and 0.16 deep."""
    side, ahead = np.array([0.04, 0, 0]), np.array([0, 0, 0.08])
    front = joints[:, 7:9].mean(axis=1) + np.array([0, 0.0829, 0.0483])
    markers = {"SACR": front - 2 * ahead}
    for at, (mark, sign) in enumerate((("L", 1), ("R", -1))):
        out = sign * side
        own = {"FHD": joints[:, 0] + out + ahead, "BHD": joints[:, 0] + out - ahead, "SHO": joints[:, 1 + at]}
        own |= {"ASI": front + 3 * out, "THI": joints[:, 9 + at] + 0.2}
        for joint, outer, inner in (
            (3, "ELB", "MELB"),
            (5, "WRA", "WRB"),
            (9, "KNE", "KNM"),
            (11, "ANK", "MED"),
        ):
            own |= {outer: joints[:, joint + at] + out, inner: joints[:, joint + at] - out}
        markers |= {mark + name: place for name, place in own.items()}
    return np.stack(list(markers.values()), axis=1), list(markers)


def trc(path, joints, names=SHORT_NAMES):
    points = joints * 1000 if joints.shape[2] == 3 else scored(joints, 0)
    header = [
        ["PathFileType", 4, "(X/Y/Z)", "walk.trc"],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units", "OrigDataRate"],
        [FPS, FPS, len(joints), len(names), "mm", FPS],
        ["Frame#", "Time", *over_axes(names)],
        ["", "", *columns(range(1, len(names) + 1), "XYZ", "{1}{0}")],
        [],
    ]
    rows = [
        [at + 1, *("" if np.isnan(cell) else cell for cell in row)] for at, row in enumerate(timed(points))
    ]
    table(path, None, header + rows, "\t")
    return ReadOptions()


def bvh(path, joints):
    """Every joint has position channels, as Blender writes, so any motion fits."""
    bones = [
        side + bone
        for bone in ("Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot")
        for side in ("Left", "Right")
    ]
    block = "{\nOFFSET 0 0 0\nCHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation\n"
    ends = "End Site\n{\nOFFSET 0 1 0\n}\n}\n"
    tree = "".join(
        f"JOINT mixamorig:{name}\n{block}{ends}" for name in ["Head", *bones, "LeftShoulder", "RightShoulder"]
    )
    root = joints[:, :1] - 0.3
    offsets = np.concatenate([root, joints - root, 0 * joints[:, :2]], axis=1) * 100
    rows = "".join(" ".join(map(str, row.ravel())) + "\n" for row in np.dstack([offsets, 0 * offsets]))
    path.write_text(
        f"HIERARCHY\nROOT Hips\n{block}{tree}}}\nMOTION\nFrames: {len(joints)}\nFrame Time: {1 / FPS}\n{rows}"
    )
    return ReadOptions()


def c3d(path, joints, names=SHORT_NAMES):
    import c3d as library

    writer = library.Writer(point_rate=FPS)
    points = np.dstack([np.nan_to_num(z_up(joints) * 1000), -1.0 * np.isnan(joints[..., :2])])
    writer.add_frames([(frame.astype(np.float32), np.empty((0, 0))) for frame in points])
    writer.set_point_labels(names)
    with path.open("wb") as file, warnings.catch_warnings(action="ignore"):
        writer.write(file)
    return ReadOptions()


def millimetres(joints, missing=""):
    rows = (joints * 1000).reshape(len(joints), -1).tolist()
    return [[missing if np.isnan(cell) else cell for cell in row] for row in rows]


def over_axes(names):
    return [cell for name in names for cell in (name, "", "")]


def vicon(path, joints, names=SHORT_NAMES):
    plate = [["Devices"], [1000], ["", "", "Plate 1 - CoP"], ["Frame", "Sub Frame", "Cx", "Cy", "Cz"]]
    plate += [["", "", *["mm"] * 3], *([at // 40 + 1, at % 40, 1.5, 2.5, 0] for at in range(400)), []]
    header = [["Trajectories"], [round(FPS)], ["", "", *over_axes(names)]]
    header += [["Frame", "Sub Frame", *"XYZ" * len(names)], ["", "", *["mm"] * 3 * len(names)]]
    rows = [[at + 1, 0, *row] for at, row in enumerate(millimetres(joints))]
    table(path, None, [*plate, *header, *rows, [], ["Segments"], *plate[1:]])
    return ReadOptions()


def vicon_workstation(path, joints, names=SHORT_NAMES):
    header = [["Date:", "1/2/2004"], [], ["TRAJECTORIES"], [f"{FPS:f}", "Hz"], ["", *over_axes(names)]]
    rows = [[at + 1, *row] for at, row in enumerate(millimetres(joints))]
    analog = [[], ["ANALOG"], ["1000.000000", "Hz"], ["Sample #", "Fx1"], [1, 0.5]]
    table(path, None, [*header, ["Field #", *"XYZ" * len(names)], *rows, *analog])
    return ReadOptions()


def qualisys(path, joints, names=SHORT_NAMES, is_timed=True, has_header=True):
    header = [["NO_OF_FRAMES", len(joints)], ["FREQUENCY", round(FPS)], ["DATA_INCLUDED", "3D"]]
    header += [["MARKER_NAMES", *names], ["TRAJECTORY_TYPES", *["Measured"] * len(names)]]
    header += [["Frame", "Time", *columns(names, "XYZ", "{} {}"), ""]] * has_header
    rows = [[at + 1, at / FPS] * is_timed + row for at, row in enumerate(millimetres(joints, "NULL"))]
    table(path, None, header + rows, "\t")
    return ReadOptions()


def qualisys_timed(path, joints, names=SHORT_NAMES):
    return qualisys(path, joints, names, has_header=False)


def qualisys_bare(path, joints, names=SHORT_NAMES):
    return qualisys(path, joints, names, is_timed=False, has_header=False)


def optitrack(path, joints, names=SHORT_NAMES, kind="Marker"):
    title = [
        "Format Version",
        1.23,
        "Take Name",
        "walk",
        "Export Frame Rate",
        FPS,
        "Coordinate Space",
        "Global",
    ]
    box = [("Rigid Body", "Box", 1, "Rotation", axis) for axis in "XYZW"]
    own = [(kind, name, at, "Position", axis) for at, name in enumerate(names) for axis in "XYZ"]
    header = zip(
        ("", "", "", "", "Frame"), ("Type", "Name", "ID", "", "Time (Seconds)"), *box, *own, strict=True
    )
    rows = [[at, at / FPS, 0, 0, 0, 1, *row] for at, row in enumerate(millimetres(joints))]
    table(path, None, [title, [], *header, *rows])
    return ReadOptions()


def marker_table(path, joints, names=SHORT_NAMES):
    table(path, ["Time", *columns(names, "XYZ")], timed(joints * 1000))
    return ReadOptions()


def azure_kinect(path, joints):
    frames = [
        {
            "frame_id": at,
            "timestamp_usec": round(at * 1e6 / FPS),
            "bodies": [{"body_id": 1, "joint_positions": row}],
        }
        for at, row in enumerate((spread(joints, "azure32") * [1000, -1000, -1000]).tolist())
    ]
    path.write_text(json.dumps({"frames": frames, "k4abt_sdk_version": "1.1.2"}))
    return ReadOptions()


def zed(path, joints):
    frames = {}
    for at, row in enumerate(spread(joints, "zed38").tolist()):
        person = {"id": 0, "confidence": 90, "keypoint": row, "keypoint_confidence": [80] * 38}
        frames[round(1.7e12 + at * 1000 / FPS)] = {"timestamp": round(at * 1e9 / FPS), "body_list": [person]}
    path.write_text(json.dumps(frames))
    return ReadOptions()


def posenet(path, joints):
    frames = [
        [
            {"score": 0.9, "part": name, "position": {"x": x, "y": y}}
            for name, (x, y) in zip(JOINT_NAMES, row, strict=True)
        ]
        for row in joints.tolist()
    ]
    path.write_text(json.dumps([{"score": 0.9, "keypoints": row} for row in frames]))
    return ReadOptions(fps=FPS)


MARKER_WRITERS = [vicon, vicon_workstation, qualisys, qualisys_timed, qualisys_bare, optitrack, marker_table]
FLAT_WRITERS = [
    *(npz, openpose, alphapose, mmpose, mmpose_bare, ultralytics, ultralytics_json),
    *(mediapipe_wide, mediapipe_long, mediapipe_json, named_wide, named_long, deeplabcut),
    *(frame_lines, movenet_lines, flat_lines, recording, trc, posenet),
]
SOLID_WRITERS = [
    *(npz, mmpose, named_wide, named_long, kinect_text, kinect_numbered, kinect_wide, mediapipe_world),
    *(trc, bvh, c3d, azure_kinect, zed, *MARKER_WRITERS),
]
NEEDS = {bvh: "pymotion", c3d: "c3d"}
