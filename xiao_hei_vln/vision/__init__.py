"""Detection, segmentation and classification of objects in camera images."""

import os

# The libraries read these variables at import time, and are imported only by this package.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["YOLO_OFFLINE"] = "1"  # no analytics and no connectivity probe
os.environ["YOLO_AUTOINSTALL"] = "0"
os.environ.setdefault("YOLO_VERBOSE", "0")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
os.environ.setdefault("OMP_NUM_THREADS", str(len(os.sched_getaffinity(0))))  # Ultralytics sets 1
