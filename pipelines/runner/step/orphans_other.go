//go:build !linux

package step

import "errors"

func adoptOrphans() error { return errors.New("warm pods need Linux") }
