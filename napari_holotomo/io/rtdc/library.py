"""The parts of dclab that we use. No other module imports it, because here it loads faster."""

# ruff: noqa: E402
from napari_holotomo.io.rtdc.stand_ins import import_with_stand_ins

import_with_stand_ins("dclab", ["av", "imageio", "scipy", "unittest"])

from dclab import RTDCWriter, definitions, isoelastics
from dclab.features.emodulus import get_emodulus, viscosity
from dclab.rtdc_dataset import RTDC_HDF5, RTDC_TDMS
from dclab.rtdc_dataset.feat_anc_core import FEATURES_RAPID
from dclab.rtdc_dataset.feat_basin import Basin
from dclab.rtdc_dataset.fmt_hdf5.basin import HDF5Basin
from dclab.rtdc_dataset.fmt_hdf5.events import H5MaskEvent
from dclab.rtdc_dataset.fmt_tdms.event_image import ImageMap

__all__ = [
    "FEATURES_RAPID",
    "RTDC_HDF5",
    "RTDC_TDMS",
    "Basin",
    "H5MaskEvent",
    "HDF5Basin",
    "ImageMap",
    "RTDCWriter",
    "definitions",
    "get_emodulus",
    "isoelastics",
    "viscosity",
]
