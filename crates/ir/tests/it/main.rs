mod dim;
