# A build of many short compilations, each of which starts programs and reads system headers.
OBJECTS := $(addsuffix .o,$(shell seq 100))

units.a: $(OBJECTS)
	ar rcs $@ $^

$(OBJECTS): %.o: unit.c
	cc -O2 -DUNIT=$* -c -o $@ $<
