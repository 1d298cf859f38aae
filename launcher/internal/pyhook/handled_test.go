package pyhook

import (
	"testing"

	"muster/launcher/internal/pythons"
)

func TestReadingAHandledExceptionRunsNoneOfTheJobsCode(t *testing.T) {
	const script = `import os, sys, threading
read, main = sys.modules["muster_watch"].load("muster_handled").read, threading.get_ident()
def never(*_): os._exit(3)
class Odd(Exception):
    __str__ = __repr__ = __bool__ = __getattribute__ = never
class Resource:
    __str__ = __repr__ = __bool__ = never
    __class__ = property(never)
    def __del__(self):
        if threading.get_ident() != main: never()
def fail(resource): raise Odd(Resource(), "bad\nrow", Resource())
assert read(main) is None
try: fail(Resource())
except Odd:
    frames = [{"file": "<string>", "line": 11, "function": "fail"}, {"file": "<string>", "line": 13, "function": "<module>"}]
    assert read(main) == ({"error": "Odd: bad", "frames": frames} if sys.version_info >= (3, 10) else None), read(main)

seen = [0]
def watch():
    while seen[0] < 300: seen[0] += read(main) is not None or sys.version_info < (3, 10)
sys.setswitchinterval(1e-6)
watcher = threading.Thread(target=watch)
watcher.start()
while watcher.is_alive():
    try: fail(Resource())
    except Odd: watcher.is_alive()
print(seen[0])`
	pythons.Each(t, func(t *testing.T, python string) {
		expectOutput(t, hooked(t, newHook(t), python, "", script), "300\n")
	})
}
