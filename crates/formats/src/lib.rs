//! opscope's readers and writers of model files.
