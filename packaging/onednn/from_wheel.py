"""Prints the folder into which pip put Intel's oneDNN wheel, or nothing if it is not installed."""

import os
from importlib import metadata

for distribution in metadata.distributions(name="onednn-devel-cpu-gomp"):
    for file in distribution.files or []:
        if file.parts[-2:] == ("include", "dnnl.h"):
            print(os.path.realpath(os.path.join(os.path.dirname(str(file.locate())), "..")))
