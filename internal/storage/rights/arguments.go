package rights

import (
	"strings"
	"syscall"
	"unsafe"
)

// Bytes returns the memory of a struct that holds no pointer, as an argument for Call.
func Bytes[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// sizeOf leaves room for a NUL, and keeps the next argument aligned.
func sizeOf(arg any) int {
	var length int
	switch arg := arg.(type) {
	case string:
		length = len(arg)
	case []byte:
		length = len(arg)
	}
	return length&^7 + 8
}

func roomFor(args []any) (size int) {
	for _, arg := range args {
		size += sizeOf(arg)
	}
	return size
}

// callIn lays the arguments out in room, makes the call, and copies back what the kernel wrote.
func callIn(room []byte, args []any, call func([6]uintptr) (uintptr, syscall.Errno)) (int, error) {
	if roomFor(args) > len(room) {
		return -1, syscall.ENAMETOOLONG
	}
	var values [6]uintptr
	for i, arg := range args {
		values[i] = uintptr(unsafe.Pointer(&room[0]))
		switch arg := arg.(type) {
		case string:
			if strings.ContainsRune(arg, 0) {
				return -1, syscall.EINVAL
			}
			room[copy(room, arg)] = 0
		case []byte:
			copy(room, arg)
			defer copy(arg, room)
		default:
			values[i] = uintptr(arg.(int))
		}
		room = room[sizeOf(arg):]
	}
	result, errno := call(values)
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}
