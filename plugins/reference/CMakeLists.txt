serrate_add_plugin(reference plugin.cpp kernels.cpp)
