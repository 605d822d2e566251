// The entry point of a DLL that is linked without MinGW's start-up code.
int DllMainCRTStartup(void *module, unsigned long reason, void *reserved) { return 1; }
