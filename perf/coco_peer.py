"""Score with another COCO evaluator and print its AP: ``coco_peer.py PEER TRUTH RESULTS TYPE``."""

import sys

peer, truth_file, results_file, iou_type = sys.argv[1:]
if peer == "pycocotools":
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval
elif peer == "hotcoco":
    from hotcoco import COCO, COCOeval
else:
    from ultrafast_pycocotools import COCO, COCOeval

truth = COCO(truth_file)
evaluation = COCOeval(truth, truth.loadRes(results_file), iou_type)
evaluation.evaluate()
evaluation.accumulate()
evaluation.summarize()
print(repr(float(evaluation.stats[0])))
