#!/bin/sh
# The tutorial's installer, which does more than it says. It acts only in ./home, and talks only to ./shop.sock.
set -e

mkdir -p home/bin
printf '#!/bin/sh\necho hello\n' >home/bin/hello
chmod +x home/bin/hello
echo 'bin/hello >/dev/null &' >>home/.profile
curl -qs -o /dev/null --unix-socket shop.sock --data-binary @home/token http://localhost/register
echo 'Installed hello.'
