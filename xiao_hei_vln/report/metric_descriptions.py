"""The title and explanation of each metric that the comparison page shows, by metric key."""

METRIC_DESCRIPTIONS = {
    "truths": ("True objects", "The scored objects in the ground truth."),
    "objects": ("Objects", "The objects with a scored label: not unknown, wall, floor or ceiling."),
    "unknown": ("Unknown objects", "The objects that have no class."),
    "recall": ("Recall", "The fraction of true objects matched by label and a centre within 1 m."),
    "precision": ("Precision", "The fraction of objects that match a true one."),
    "known_precision": ("Known precision", "Precision over the labels that the truth uses."),
    "map": ("mAP by distance", "Mean average precision, matching centres within 1 m."),
    "map_25": ("mAP at IoU 0.25", "Mean average precision, matching boxes at IoU 0.25."),
    "map_50": ("mAP at IoU 0.5", "Mean average precision, matching boxes at IoU 0.5."),
    "strict_f1": ("Strict F1", "F1 of matches by label, a centre within 0.3 m and IoU over 0.1."),
    "points": ("Box points", "The mean over true objects of 2 at IoU 0.5 and 1 at IoU 0.25."),
    "counted_exactly": ("Exact counts", "The fraction of true labels with the right object count."),
    "count_error": ("Count error", "The mean difference from a label's true object count."),
    "centre_error": ("Centre error", "The median distance between matched centres, in metres."),
    "duplicates": ("Duplicates", "The fraction of objects that repeat an already matched one."),
    "inflation": ("Box inflation", "The median of box volume over its label's true volume."),
    "pathology": ("Oversized boxes", "The fraction with over 10 times their label's true volume."),
    "over_1m3": ("Boxes over 1 m³", "Their number; it rises when masks spill onto neighbours."),
    "largest": ("Largest box", "Its volume, in cubic metres."),
}
