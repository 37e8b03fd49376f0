module github.com/nativesandbox/nativesandbox

go 1.26
