kernel void soften(global float *data, int items) {
    int first = get_global_id(0) * tile;
    for (int i = first; i < first + tile && i < items; i++) data[i] = sqrt(data[i]) * exp(-data[i]);
}
