#pragma once

#include <string>
#include <string_view>

namespace tailgrad {

// Writes every byte but letters, digits and -_.: as %XX, so that the text is one word in a URL or a command.
std::string percent_encoded(std::string_view text);

}  // namespace tailgrad
