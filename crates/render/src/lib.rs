//! opscope's scene and its SVG, PNG and PDF back ends.
