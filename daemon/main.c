/* gramsiftd */
#include "server/server.h"

int main(int argc, char **argv)
{
    struct settings settings;
    settings_from_command_line(&settings, argc, argv);
    int status = server_run(&settings);
    settings_free(&settings);
    return status;
}
